//! A profile in `~/.aws/config` and `~/.aws/credentials`.

use std::path::PathBuf;

use firn_spec::Properties;
use ini::{Ini, ParseOption};

use super::config::get_env_var;
use crate::{Error, Result};

const UNSUPPORTED_CREDENTIAL_KEYS: [&str; 5] =
    ["sso_session", "sso_start_url", "role_arn", "credential_process", "login_session"];

pub(super) struct Profile {
    name: String,
    pub(super) settings: Properties,
}

impl Profile {
    /// Loads the profile `name`, else `AWS_PROFILE`, else `default`. Only an implicit `default` may be missing.
    pub(super) fn load(name: Option<&str>) -> Result<Self> {
        let explicit_name = name.map(str::to_string).or_else(|| get_env_var("AWS_PROFILE"));
        let name = explicit_name.clone().unwrap_or_else(|| "default".into());
        let mut settings = Properties::new();
        let mut is_found = false;
        for (path_variable, file) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let get_default_path = || Some(std::env::home_dir()?.join(".aws").join(file));
            let Some(path) = get_env_var(path_variable)
                .map(PathBuf::from)
                .or_else(get_default_path)
                .filter(|path| path.is_file())
            else {
                continue;
            };
            let options =
                ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
            let sections = Ini::load_from_file_opt(&path, options)
                .map_err(|error| Error::Config(format!("cannot read {}: {error}", path.display())))?;
            for section in [name.clone(), format!("profile {name}")]
                .into_iter()
                .filter_map(|section_name| sections.section(Some(section_name)))
            {
                is_found = true;
                settings.extend(section.iter().map(|(key, value)| (key.to_ascii_lowercase(), value.into())));
            }
        }
        if explicit_name.is_some() && !is_found {
            return Err(Error::Config(format!(
                "no AWS profile {name:?} is in ~/.aws/config or ~/.aws/credentials"
            )));
        }
        Ok(Self { name, settings })
    }

    /// Rejects a profile with an unsupported credential source. Falling back to another source would silently use
    /// another identity.
    pub(super) fn check_credential_source(&self) -> Result<()> {
        let Some(method) = UNSUPPORTED_CREDENTIAL_KEYS.iter().find(|key| self.settings.contains_key(**key))
        else {
            return Ok(());
        };
        Err(Error::Config(format!(
            "the AWS profile {0:?} uses {method}, and Firn reads only static keys; \
             first run: eval \"$(aws configure export-credentials --profile {0} --format env)\"",
            self.name
        )))
    }
}
