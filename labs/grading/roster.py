"""The class list: a plain table, or an export from Canvas or Moodle."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from labs.grading import ids, tables, worksheet
from labs.grading.accounts import Account
from labs.grading.tables import Lines, Row, plain
from labs.kit.errors import UsageError
from labs.kit.storage.identity import fold

CANVAS_COLUMNS = (
    *("Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID"),
    *("Integration ID", "Root Account", "Section"),
)
# Column names in `plain` form, the most telling first.
ID_COLUMNS = (
    *("studentid", "studentnumber", "sid", "student", "sisloginid", "sisuserid", "idnumber"),
    *("username", "login", "netid", "userid", "学号", "id", "email", "emailaddress", "identifier"),
)
WHOLE_NAME_COLUMNS = ("fullname", "name", "studentname", "姓名")
PART_NAME_COLUMNS = ("firstname", "givenname", "lastname", "familyname", "surname")
SECTION_COLUMNS = ("section", "sections", "class", "班级")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


class Roster:
    """Rows are referred to by their number."""

    def __init__(self, rows: list[Row], points_possible: Row | None = None) -> None:
        self.rows = rows
        self.columns = list(rows[0]) if rows else []
        self.points_possible = points_possible or {}  # Canvas's maximum for each column
        self.is_canvas = _is_canvas(self.columns)
        self.worksheet = None if self.is_canvas else worksheet.find(rows)
        self.name_columns = self._name_columns()
        named = [column for column in self._id_columns() if column not in self.name_columns]
        # An ID of 1, 2, 3 only numbers the rows, and a file called 2.json is not about row 2.
        self.running = [column for column in named if self._is_running(column)]
        self.id_columns = [column for column in named if column not in self.running]
        self.section_column = next(iter(self.columns_called(*SECTION_COLUMNS)), None)
        self._by_id = self._index(self.id_columns)
        self._by_running = self._index(self.running)
        self._by_name: dict[str, set[int]] = defaultdict(set)
        self._by_account: dict[str, set[int]] = defaultdict(set)
        for at, row in enumerate(rows):
            words = self.name(at).replace(",", " ").split()
            for turn in range(len(words)):  # the family name may come first or last
                self._by_name[plain("".join(words[turn:] + words[:turn]))].add(at)
            if self.is_canvas:
                self._by_account[f"Canvas {ids.core(row['ID'])}"].add(at)
            elif self.worksheet:
                self._by_account[f"Moodle {self.participant(at)}"].add(at)

    def columns_called(self, *names: str) -> list[str]:
        """A Canvas export goes on with other grades, whose titles could be anything."""
        own = [c for c in self.columns if c in CANVAS_COLUMNS or not self.is_canvas]
        return [column for name in names for column in own if plain(column) == name]

    def _name_columns(self) -> list[str]:
        if self.is_canvas and "Student" in self.columns:
            return ["Student"]
        if self.worksheet and self.worksheet.name:
            return [self.worksheet.name]
        whole = self.columns_called(*WHOLE_NAME_COLUMNS)
        return whole[:1] or self.columns_called(*PART_NAME_COLUMNS)

    def _id_columns(self) -> list[str]:
        emails = [c for c in self.columns if all(_EMAIL.fullmatch(row[c]) for row in self.rows)]
        named = self.columns_called(*ID_COLUMNS)
        # A second column of addresses could be a tutor's.
        found = named + ([] if any(column in named for column in emails) else emails[:1])
        return list(dict.fromkeys(found + ([self.worksheet.identifier] if self.worksheet else [])))

    def _is_running(self, column: str) -> bool:
        cells = [row[column] for row in self.rows]
        is_count = all(re.fullmatch(r"0|[1-9]\d{0,5}", cell) for cell in cells)
        return is_count and not self.is_canvas and max(map(int, cells)) <= 2 * len(cells) + 5

    def _index(self, columns: list[str]) -> ids.Index[int]:
        return ids.Index((row[c], at) for at, row in enumerate(self.rows) for c in columns)

    def name(self, at: int) -> str:
        return " ".join(filter(None, (self.rows[at][column] for column in self.name_columns)))

    def section(self, at: int) -> str:
        return self.rows[at][self.section_column] if self.section_column else ""

    def participant(self, at: int) -> str:
        return (
            worksheet.participant(self.rows[at][self.worksheet.identifier])
            if self.worksheet
            else ""
        )

    def candidates(self, text: str, by_row_number: bool = True) -> set[int]:
        """The rows with this id, email address or name."""
        found = self._by_id.owners(text) or self._by_name.get(plain(text), set())
        return found or (self._by_running.owners(text) if by_row_number else set())

    def find(self, text: str, by_row_number: bool = True) -> int | None:
        return ids.only(self.candidates(text, by_row_number))

    def is_named(self, at: int, name: str) -> bool:
        return at in self._by_name.get(plain(name), ())

    def could_be(self, at: int, account: Account) -> bool:
        """False if the download has some other name for this row, as it has for a group."""
        ours = _words(self.name(at))
        theirs = _words(account.name)
        is_blind = self.worksheet and plain(account.name) in plain(
            self.rows[at][self.worksheet.identifier]
        )
        return bool(
            is_blind
            or all(word in "".join(theirs) for word in ours)
            or all(word in "".join(ours) for word in theirs)
        )

    def has_numbers_of(self, account: Account) -> bool:
        if account.service == "Canvas":
            return self.is_canvas and not account.is_anonymous
        return self.worksheet is not None

    def find_account(self, account: Account) -> int | None:
        if self.has_numbers_of(account):
            return ids.only(self._by_account.get(account.key, set()))
        return ids.only(self._by_name.get(plain(account.name), set()))

    def labels(self, typed_ids: Iterable[str]) -> list[str]:
        """A name for each row in the gradebook: the kind of id that most learners typed."""
        typed = set(map(ids.core, typed_ids))

        def matches(column: str) -> int:
            return sum(ids.core(row[column]) in typed for row in self.rows)

        columns = sorted(self.id_columns + self.running, key=matches, reverse=True)
        return [
            next(filter(None, (row[column] for column in (*columns, *self.columns))))
            for row in self.rows
        ]


def _words(name: str) -> list[str]:
    return [plain(word) for word in re.split(r"[\s,_-]+", name)]


def _is_canvas(columns: Iterable[str]) -> bool:
    names = set(columns)
    return {"ID", "Section"} <= names and bool(names & {"Student", "LastName"})


def load(path: Path) -> Roster:
    wanted = "a column of ids, named student, ID, ID number, username or email"
    rows = _with_canvass_spelling(tables.read(path, _starts_with_header, wanted))
    points = next((row for row in rows if "pointspossible" in map(plain, row.values())), None)
    people = [row for row in rows if row is not points and _is_a_person(row)]
    if not people:
        raise UsageError(f"{path} lists nobody.")
    try:
        return Roster(_each_once(Roster(people)), points)
    except UsageError as error:
        raise UsageError(f"{path} cannot be used. {error}") from None


def _starts_with_header(lines: Lines) -> bool:
    header = lines[0]
    below = lines[1:2]
    if not set(map(plain, header)).isdisjoint(ID_COLUMNS):
        return True
    if not below or any(map(_EMAIL.fullmatch, header)) or re.search(r"\d$", header[0]):
        return False  # it is somebody's row
    # Moodle translates its headings, but what is under them still shows.
    has_emails = len(header) == len(below[0]) and any(map(_EMAIL.fullmatch, below[0]))
    return has_emails or worksheet.place_of_maximum(lines) is not None


def _with_canvass_spelling(rows: list[Row]) -> list[Row]:
    if not rows or "sisloginid" not in map(plain, rows[0]):
        return rows
    spelling = {plain(name): name for name in CANVAS_COLUMNS}
    return [{spelling.get(plain(name), name): cell for name, cell in row.items()} for row in rows]


def _is_a_person(row: Row) -> bool:
    """Canvas may put "Manual Posting" under its header, and people put sums under their lists."""
    words = [re.sub(r"\d", "", plain(cell)) for cell in row.values() if cell]
    said = [word for word in words if word]
    if not words or (said and set(said) <= {"manualposting", "muted"}):
        return False
    if said and re.fullmatch(r"(grand|class|sub)?totals?(students|learners)?|合计|总计", said[0]):
        return len(said) > 2 or "@" in "".join(row.values())
    # A login can be one of these words too, but then it has a name beside it.
    return not (len(said) == 1 and said[0] in ("average", "mean", "median", "sum", "count"))


def _each_once(listed: Roster) -> list[Row]:
    """Someone in two sections is listed twice, and the first row stands for both."""
    firsts: dict[tuple[str, ...], int] = {}
    for at, row in enumerate(listed.rows):
        cells = [row[column] for column in listed.id_columns]
        for cell in cells:
            ids.refuse_rounded(cell)
        first = firsts.setdefault(tuple(map(fold, cells if any(cells) else row.values())), at)
        if plain(listed.name(first)) != plain(listed.name(at)):
            both = f"{listed.name(first)} and {listed.name(at)}"
            raise UsageError(f"{both} have the same id, {next(filter(None, cells))}.")
    return [listed.rows[at] for at in firsts.values()]
