//! Parses the code blocks of a Markdown page into shell steps.

use std::sync::LazyLock;

use regex::Regex;

/// Matches commands that access anything outside the test's directory, or that need more than Rust.
static EXTERNAL_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let programs = r"cargo|pip|python3?|spark-sql|jq|curl|wget|docker|(benches|interop|\.ci)/\S*";
    Regex::new(&format!(r"(?m)://|(^|[|;&$(] *)({programs})(\s|$)")).unwrap()
});

#[derive(Default)]
pub(super) struct Page {
    pub(super) steps: Vec<ShellStep>,
    /// The line and the reason of each block that is marked to be skipped.
    pub(super) skipped: Vec<String>,
    pub(super) errors: Vec<String>,
    /// The last `USE` statement, which later blocks of SQL start with.
    namespace: String,
}

pub(super) struct ShellStep {
    pub(super) line: usize,
    pub(super) commands: String,
    pub(super) expected_status: i32,
    pub(super) expected_output: Option<String>,
}

impl Page {
    pub(super) fn parse(text: &str) -> Self {
        let mut page = Self::default();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let (info, end) = match (line.trim(), line.trim().strip_prefix("```")) {
                ("<!-- setup", _) => ("sh", "-->"),
                (_, Some(info)) => (info, "```"),
                _ => continue,
            };
            let indent = &line[..line.len() - line.trim_start().len()];
            let body = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != end);
            let body: String =
                body.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
            page.add_block(number, info, &body);
        }
        page
    }

    fn add_block(&mut self, line: usize, info: &str, body: &str) {
        let (language, annotation) = info.split_once(' ').unwrap_or((info, ""));
        let build_heredoc =
            |command: &str, text: &str| format!("{command} <<'END_OF_BLOCK'\n{text}END_OF_BLOCK");
        match (language, annotation.split_once('=').unwrap_or((annotation, ""))) {
            (_, ("skip", reason)) => self.skipped.push(format!("{line}: {}", reason.trim_matches('"'))),
            (_, ("file", name)) => {
                self.add_step(
                    line,
                    build_heredoc(&format!("mkdir -p \"$(dirname {name})\"\ncat > {name}"), body),
                    None,
                );
            }
            ("text", ("output", _)) => match self.steps.last_mut() {
                Some(step) if step.expected_output.is_none() => step.expected_output = Some(body.into()),
                _ => self.errors.push(format!("{line}: this output follows no block of sh or sql")),
            },
            ("sh" | "bash" | "shell", ("", _)) => self.add_step(line, body.trim_end().into(), None),
            ("sql", ("", _)) => {
                self.add_step(line, build_heredoc("firn sql", &[&self.namespace, body].concat()), None);
                let use_statement = body.lines().rfind(|line| line.to_lowercase().starts_with("use "));
                self.namespace = use_statement
                    .map_or(self.namespace.clone(), |use_statement| format!("{use_statement}\n"));
            }
            ("console", ("", _)) => self.add_transcript(line, body),
            (_, ("", _)) => {}
            _ => {
                self.errors.push(format!("{line}: the mark {annotation} is none of skip=, file= and output"))
            }
        }
    }

    fn add_transcript(&mut self, start: usize, body: &str) {
        let mut lines = body.lines().zip(start + 1..).peekable();
        while let Some((first, line)) = lines.next() {
            let Some(mut command) = first.strip_prefix("$ ").map(String::from) else {
                return self.errors.push(format!("{line}: a transcript starts with `$ `"));
            };
            while command.ends_with('\\') {
                command = format!("{command}\n{}", lines.next().unwrap().0);
            }
            let expected_output = std::iter::from_fn(|| lines.next_if(|(line, _)| !line.starts_with("$ ")));
            self.add_step(
                line,
                command,
                Some(expected_output.map(|(line, _)| format!("{line}\n")).collect()),
            );
        }
    }

    fn add_step(&mut self, line: usize, commands: String, expected_output: Option<String>) {
        if let Some(external) =
            EXTERNAL_COMMAND.find(&commands.replace("sqlite://", "").replace("file://", ""))
        {
            return self
                .errors
                .push(format!("{line}: `{}` is not run; mark the block skip=\"WHY\"", external.as_str()));
        }
        let expected_status = commands
            .rsplit_once("# exits ")
            .and_then(|(_, expected_status)| expected_status.get(..1)?.parse().ok());
        self.steps.push(ShellStep {
            line,
            expected_status: expected_status.filter(|_| expected_output.is_some()).unwrap_or(0),
            commands,
            expected_output,
        });
    }
}
