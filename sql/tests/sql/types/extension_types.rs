//! A UUID, geometry or geography keeps its extension type through expressions that only select or move it.

use super::assert_values;
use crate::support::Warehouse;

const UUID: &str = "f79c3e09-677c-4bbd-a479-3f349cb785e7";

async fn create_extension_table() -> Warehouse {
    Warehouse::from_script(&format!(
        "create table t (id int, u uuid, g geometry, us array<uuid>, gs array<geometry>, b binary, f fixed(16));
         insert into t (id, u, g, us, gs) values (1, '{UUID}', 'POINT (1 2)', ['{UUID}'], ['POINT (1 2)']), (2, null, null, [], [])"
    ))
    .await
}

#[tokio::test]
async fn a_stored_result_has_the_type_and_the_value() {
    let warehouse = create_extension_table().await;
    let single = "coalesce(@, @); case when id = 1 then @ end; if(id = 1, @, null); nullif(@, null); [@][1]; @s[1]; \
        unnest(@s); unnest([@]); array_reverse(@s)[1]; map(['k'], [@])['k']; (select max(@) from t)";
    let lists = "array_agg(@); array_agg(distinct @); array_agg(@) over (); array_append(@s, @); array_distinct(@s); \
        array_concat(@s, [@]); array_slice(@s, 1, 1); transform(@s, e -> e); filter(@s, e -> true); flatten([@s])";
    for (column, ty, text) in [("u", "UUID", UUID), ("g", "GEOMETRY", "POINT (1 2)")] {
        let single = single.split("; ").map(|form| (form, ty.into(), "x"));
        let forms = single.chain(lists.split("; ").map(|form| (form, format!("ARRAY<{ty}>"), "x[1]")));
        let mut wrong = Vec::new();
        for (form, ty, first) in forms {
            let query = format!("select {} as x from t where id = 1", form.replace('@', column));
            let described = warehouse
                .try_query_rows(&format!("describe {query}"))
                .await
                .map_err(|error| error.to_string());
            let value = format!("select cast({first} as string) from ({query})");
            let found =
                (described, warehouse.try_query_rows(&value).await.map_err(|error| error.to_string()));
            if found != (Ok(vec![format!("x|{ty}||")]), Ok(vec![text.into()])) {
                wrong.push(format!("{query}: {found:?}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

#[tokio::test]
async fn untyped_binary_gets_no_extension_type() {
    let cases = [
        ("typeof(case when id = 1 then f else u end)", "FIXED(16)"),
        ("typeof(map([b], [g]))", "MAP<BINARY, BINARY>"),
    ];
    assert_values(&create_extension_table().await, "from t where id = 1", &cases).await;
}

#[tokio::test]
async fn a_string_literal_is_coerced_to_uuid() {
    let cases = [
        ("u = '@'", "true; NULL"),
        ("not u <= '@'", "false; NULL"),
        ("not ('@' <> u)", "true; NULL"),
        ("u is distinct from '@'", "false; true"),
        ("case when u = '@' then 1 end", "1; NULL"),
        ("coalesce(u, '@') = '@'", "true; true"),
        ("(case when id = 1 then u else '@' end) = '@'", "true; true"),
        ("array_contains(us, '@')", "true; false"),
    ];
    let cases = cases.map(|(form, expected)| (form.replace('@', UUID), expected));
    let cases: Vec<_> = cases.iter().map(|(form, expected)| (form.as_str(), *expected)).collect();
    assert_values(&create_extension_table().await, "from t order by id", &cases).await;
}
