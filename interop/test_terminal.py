"""Behavior that needs a terminal: the shell, table width, color, progress and signals."""

import os
import pty
import re
import select
import signal
import termios
import time
import unicodedata

import pytest

LONG_RUNNING_QUERY = "select sum(value % 7) from range(1000000000000)"
UP = "\x1b[A"
END = "\x05"
CTRL_C = "\x03"
CTRL_D = "\x04"


class Terminal:
    def __init__(self, firn, *args, columns=100, **variables):
        home = firn.warehouse.parent
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            termios.tcsetwinsize(0, (24, columns))
            os.chdir(home)
            env = {"HOME": str(home), "FIRN_WAREHOUSE": str(firn.warehouse), "TERM": "xterm", "NO_COLOR": "1"}
            env = {name: value for name, value in (env | variables).items() if value is not None}
            os.execve(firn.binary, ["firn", *map(str, args)], env)
        self.buffer = b""

    def send_keys(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Waits for `text` and returns the output that precedes it."""
        deadline = time.monotonic() + 60
        while text.encode() not in self.buffer:
            assert select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0], (text, self.buffer)
            self.buffer += os.read(self.fd, 4096)
        before, self.buffer = self.buffer.split(text.encode(), 1)
        return before.decode()

    def send_and_expect(self, keys, expected_text):
        self.expect("> ")
        self.send_keys(keys)
        return self.expect(expected_text)

    def wait_for_exit(self):
        pid = self.pid
        self.pid = None
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def close(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.wait_for_exit()
        os.close(self.fd)


@pytest.fixture
def start_terminal(firn):
    terminals = []

    def start_terminal(*args, **settings):
        terminals.append(Terminal(firn, *args, **settings))
        return terminals[-1]

    yield start_terminal
    for terminal in terminals:
        terminal.close()


def find_table_lines(text):
    return re.findall(r"[+|][- ][^\r\n]*", text)


def compute_display_width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1 for c in line)


def test_shell_continues_after_errors_and_saves_history(start_terminal):
    shell = start_terminal("sql")
    shell.send_and_expect("selec 1;\r", "^")
    shell.send_and_expect("select 6 *\r", "end the statement with ;")
    shell.send_keys("7 as n;\r")
    shell.expect("| 42 |")
    shell.expect("firn> ")
    shell.send_keys(CTRL_D)
    assert shell.wait_for_exit() == 0

    start_terminal("sql", "--format", "jsonl").send_and_expect(UP + "\r", '{"n":42}')


def test_an_earlier_line_of_a_statement_can_be_edited(start_terminal):
    start_terminal("sql").send_and_expect(f"select 6\r* 7 as n;{UP}{END}0\r", "| 420 |")


def test_statements_typed_ahead_are_all_run(start_terminal):
    start_terminal("sql").send_and_expect(
        "create table t (n int);\rinsert into t values (6);\rselect n * 7 as n from t;\r", "| 42 |"
    )


def test_tab_completes_keywords_tables_columns_and_fields(start_terminal, firn):
    firn.sql("create namespace shop; create table visits as select 88 as duration")
    firn.sql("""create table shop.orders as select {'postcode': 'N1'} as address, 77 as "Unit Price";""")
    shell = start_terminal("sql")
    shell.send_and_expect("select 5 * 11 from range(1);\r", "55")
    shell.send_and_expect("sele\t dur\t fro\t vi\t;\r", "|       88 |")
    shell.send_and_expect("select * from sho\t.or\t o where o.addr\t.p\t = 'N1' and \"unit\t = 77;\r", "|         77 |")
    shell.send_and_expect("select addr\t.p\t from shop.orders;\r", "| N1 ")
    shell.send_and_expect("use sho\t;\r", "firn:shop")


def test_ctrl_c_cancels_a_query_and_not_the_shell(start_terminal):
    shell = start_terminal("sql")
    shell.send_and_expect(f"{LONG_RUNNING_QUERY};\r", "Running")
    shell.send_keys(CTRL_C)
    shell.expect("interrupted")
    shell.send_and_expect("select 6 * 9;\r", "54")


def test_the_shell_writes_the_next_result_to_a_file(start_terminal, tmp_path):
    shell = start_terminal("sql")
    shell.send_and_expect(".output answer.csv\rselect 42 as n;\rselect 6 * 9;\r", "54")
    assert (tmp_path / "answer.csv").read_text() == "n\n42\n"


@pytest.mark.parametrize("columns", [40, 61, 80])
@pytest.mark.parametrize("rows", [1, 30])
def test_a_table_fits_the_terminal(start_terminal, columns, rows):
    values = "1234567890123 as n, repeat('日本é', 20) as wide, {'list': range(40)} as nested, 'x' as a, 'y' as b"
    terminal = start_terminal("sql", f"select {values} from range({rows})", columns=columns)
    output = terminal.expect(f"{rows} row")
    widths = {compute_display_width(line) for line in find_table_lines(output)}
    assert len(widths) == 1
    assert widths.pop() <= columns
    assert output.count("1234567890123") == rows
    is_complete = columns > 40 and rows == 1
    assert ("for the rest, use --format jsonl" in output) != is_complete


def test_long_result_is_truncated_only_on_a_terminal(start_terminal, firn):
    firn.sql("create table t as select * from range(250)")
    for args, rows in [
        (["scan", "t"], 100),
        (["sql", "select * from t"], 100),
        (["sql", "select * from t", "--max-rows", "all"], 250),
        (["scan", "t", "--limit", "999"], 250),
    ]:
        output = start_terminal(*args).expect("250 rows")
        assert (len(find_table_lines(output)) - 4, "Showing the first 100 rows" in output) == (rows, rows == 100)
    assert len(find_table_lines(firn.run("scan", "t").stdout.decode())) - 4 == 250


def test_no_color_disables_color(start_terminal):
    assert "\x1b[1m" in start_terminal("sql", "select 1", NO_COLOR=None).expect("1 row")
    assert not re.search("\x1b\\[[0-9;]*m", start_terminal("sql", "select 1").expect("1 row"))


@pytest.mark.parametrize("output_format", ["table", "csv", "jsonl"])
def test_control_characters_in_values_are_escaped(start_terminal, output_format):
    terminal = start_terminal(
        "sql", "--format", output_format, "select chr(27) || ']0;title' || chr(7) || chr(155) || 'end' as s"
    )
    assert not re.search("\x1b]|\x07|\x9b", terminal.expect("end"))


def test_binary_formats_are_not_printed_to_a_terminal(start_terminal):
    terminal = start_terminal("sql", "--format", "parquet", "select 1")
    terminal.expect("-o rows.parquet")
    assert terminal.wait_for_exit() == 2


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file(start_terminal, tmp_path, signal_number):
    terminal = start_terminal("sql", LONG_RUNNING_QUERY, "-o", "sum.csv")
    terminal.expect("Running")
    os.kill(terminal.pid, signal_number)
    terminal.expect("interrupted")
    assert terminal.wait_for_exit() == 1
    assert not [path for path in tmp_path.iterdir() if path.is_file()]


def test_a_slow_append_shows_its_progress(start_terminal, firn, tmp_path):
    firn.sql("create table t (n int)")
    os.mkfifo(tmp_path / "rows.csv")
    terminal = start_terminal("append", "t", "rows.csv")
    with (tmp_path / "rows.csv").open("w") as rows:
        rows.write("n\n1\n")
        rows.flush()
        terminal.expect("ing ")
    terminal.expect("Appended 1 row")
