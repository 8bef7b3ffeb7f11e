"""The directory catalog on Azure, emulated by Azurite."""

from dataclasses import replace

from pyiceberg.table import StaticTable
from servers_support import generate_unique_name, get_server_setting, select_ids


def test_pyiceberg_reads_a_table_on_azure(firn):
    account = dict(pair.split("=", 1) for pair in get_server_setting("AZURE").split(";"))
    warehouse = f"abfs://lake/{generate_unique_name()}"
    firn_with_env = replace(
        firn, env={"AZURE_STORAGE_CONNECTION_STRING": get_server_setting("AZURE"), "FIRN_WAREHOUSE": warehouse}
    )
    firn_with_env.sql("""
        create table t (id bigint, kind string) partitioned by (kind);
        insert into t values (1, 'a'), (2, 'b'), (3, 'b');
        delete from t where id = 2;
    """)
    location = f"{warehouse}/default/t"
    authority = account["BlobEndpoint"].split("/")[2]
    properties = {"adls.account-name": account["AccountName"], "adls.account-key": account["AccountKey"]}
    for service in ("blob", "dfs"):
        properties |= {f"adls.{service}-storage-authority": authority, f"adls.{service}-storage-scheme": "http"}
    pyiceberg_properties = properties | {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    assert sorted(StaticTable.from_metadata(location, pyiceberg_properties).scan().to_arrow()["id"].to_pylist()) == [
        1,
        3,
    ]

    firn_with_properties = replace(firn, options=[f"--property={key}={value}" for key, value in properties.items()])
    alias = location.replace("abfs://lake", f"wasbs://lake@{account['AccountName']}.blob.core.windows.net")
    firn_with_properties.sql(f"insert into '{alias}' values (4, 'c')")
    assert select_ids(firn_with_env, "t") == [1, 3, 4]

    firn_with_env.sql("drop table t purge")
    assert firn_with_env.sql("show tables") == []
