"""Who handed in what. Each upload goes to exactly one learner."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from labs.grading import groups, ids
from labs.grading.accounts import Account
from labs.grading.learners import Delivery, Filed, Flag, Learner
from labs.grading.roster import Roster
from labs.grading.tables import plain
from labs.grading.uploads import Upload
from labs.grading.work import line
from labs.kit.lab import lab_names
from labs.kit.storage.identity import fold

ANONYMOUS = (
    "Canvas has hidden whose these files are, because the assignment is graded anonymously. Each "
    "went to the id typed inside it. Download them again once the names show, to check that."
)
UNTELLING = (
    "Most ids are unlike the names of their files, so only an id that two people used is "
    "flagged. To check them all, give a roster that has those ids."
)


def identify(
    deliveries: list[Delivery],
    roster: Roster,
    labs: list[str],
    known: Iterable[str] = (),
    group_column: str | None = None,
) -> tuple[list[Learner], list[str]]:
    """The learners, in the roster's order or else by id, and any remarks about the whole class.

    `known` are the ids that an earlier gradebook had.
    """
    typed = {fold(each.student) for d in deliveries for each in d.filed if each.student}
    rows = _rows_of_accounts(deliveries, roster, labs, group_column)
    owned = _by_owner(deliveries, rows, roster, labs, typed)

    listed = []
    for row, label in enumerate(roster.labels([*typed, *known])):
        learner = Learner(label, roster.name(row), row, section=roster.section(row))
        listed.append(_fill(learner, owned.pop(row, []), labs))
        learner.flags += _about_the_account(learner, roster)
    others = [_fill(Learner(""), each, labs) for each in _not_renamed(owned.values(), deliveries)]
    for learner in others if roster.rows else []:
        learner.flags.append(_not_on_the_roster(learner, roster))

    remarks = [] if _check_ids(listed + others, roster) else [UNTELLING]
    if any(learner.account and learner.account.is_anonymous for learner in listed + others):
        remarks.append(ANONYMOUS)
    others.sort(key=lambda each: (fold(each.student), each.account.key if each.account else ""))
    _flag_ids_that_are_alike(others)
    _make_ids_unique(listed + others)
    return listed + others, remarks


def one_learner(deliveries: list[Delivery], labs: list[str]) -> Learner:
    """For files that are known to come from one person."""
    return _fill(Learner(""), deliveries, labs)


def _by_owner(
    deliveries: list[Delivery],
    rows: dict[str, int],
    roster: Roster,
    labs: list[str],
    typed: set[str],
) -> dict[int | str, list[Delivery]]:
    """An owner is a row of the roster, or failing that an account's key or an id."""
    owned: dict[int | str, list[Delivery]] = defaultdict(list)
    since: dict[int | str, dict[int | str, int]] = defaultdict(dict)  # by id, then by who typed it
    for delivery in sorted(deliveries, key=lambda each: each.first_batch):
        if account := delivery.upload.account:
            owner: int | str = rows.get(account.key, account.key)
            since[fold(delivery.typed_id(labs) or "")].setdefault(owner, delivery.first_batch)
        else:
            owner = _owner_of_a_plain_file(delivery, roster, labs, typed)
            # A late file that came by email belongs with the account that has used its id before.
            earlier = {who for who, batch in since[owner].items() if batch < delivery.first_batch}
            if len(earlier) == 1 and owner not in owned:
                owner = earlier.pop()
        owned[owner].append(delivery)
    return owned


def _rows_of_accounts(
    deliveries: list[Delivery], roster: Roster, labs: list[str], group_column: str | None
) -> dict[str, int]:
    """Each account's row, by its key."""
    accounts = {
        each.upload.account.key: each.upload.account for each in deliveries if each.upload.account
    }
    typed = {
        each.upload.account.key: student
        for each in deliveries
        if each.upload.account and (student := each.typed_id(labs))
    }
    found = {}
    teams = {}
    for key, account in accounts.items():
        row = roster.find_account(account)
        # Moodle numbers a team's folder by the group, and some participant may have that number.
        is_a_team = account.service == "Moodle" and (
            row is None or not roster.could_be(row, account)
        )
        member = groups.row_of_team(account.name, roster, group_column) if is_a_team else None
        if member is not None:
            teams[key] = member
        elif row is not None and not is_a_team:
            found[key] = row
    rows = _without_rivals(found)

    # Where the roster cannot say whose an account is, the typed id may take a row that is free.
    by_id = {}
    for key, student in typed.items():
        account = accounts[key]
        row = roster.find(student)
        is_a_stranger = account.service == "Canvas" and roster.has_numbers_of(account)
        is_free = account.is_anonymous or row not in rows.values()
        if (
            key not in rows
            and key not in teams
            and not is_a_stranger
            and row is not None
            and is_free
        ):
            by_id[key] = row
    return rows | teams | _without_rivals(by_id)


def _without_rivals(rows: dict[str, int]) -> dict[str, int]:
    takers = Counter(rows.values())
    return {key: row for key, row in rows.items() if takers[row] == 1}


def _about_the_account(learner: Learner, roster: Roster) -> list[Flag]:
    account = learner.account
    row = learner.row
    if account is None or row is None or account.is_anonymous or not roster.name_columns:
        return []
    name = line(account.name)
    if not roster.has_numbers_of(account):
        text = f"The account {name} was matched by its typed id alone."
        return [] if roster.is_named(row, account.name) else [Flag("id differs", text)]
    if roster.find_account(account) == row and roster.could_be(row, account):
        return []
    how = "its account" if account.service == "Canvas" else "the id typed inside it"
    text = (
        f"{account.service} calls this upload's sender {name}, which looks like a group. It was "
        f"matched by {how}, and no partner has its marks."
    )
    return [Flag("group", text)]


def _not_on_the_roster(learner: Learner, roster: Roster) -> Flag:
    why = ""
    account = learner.account
    if len(rows := roster.candidates(learner.student)) > 1:
        why = f"The id fits {len(rows)} rows of the roster. "
    elif account and account.is_anonymous:
        why = "The file is anonymous, and the id in it is missing, unknown or in another file too. "
    elif account and account.service == "Moodle" and roster.worksheet:
        why = f"The worksheet has no participant or group called {line(account.name)}. "
    return Flag("not on the roster", f"{why}Left out of the import files.")


def _names_in(upload: Upload) -> list[str]:
    """What the file and its folders are called, innermost first, less the names that all share."""
    common = rf"(copy of )?(\d\d_)?({'|'.join(lab_names())}|work|submission|folder|journal)"
    *folders, last = upload.path.parts or [""]
    # A folder called ana@x.edu has no suffix to take off.
    last = re.sub(r"(?i)\.(?!edu$|com$|org$)[a-z0-9]{1,5}$", "", last)
    names = [re.sub(r"(?i)( ?\(\d+\))?(\.zip)?$", "", part) for part in (last, *reversed(folders))]
    return [line(name) for name in names if line(name) and not re.fullmatch(common, name.lower())]


def _owner_of_a_plain_file(
    delivery: Delivery, roster: Roster, labs: list[str], typed: set[str]
) -> int | str:
    names = _names_in(delivery.upload)
    student = delivery.typed_id(labs)
    rows = [roster.find(name, by_row_number=False) for name in names]
    rows += [roster.find(student)] if student else map(roster.find, names)
    if (row := next((each for each in rows if each is not None), None)) is not None:
        return row
    known = [name for name in names if fold(name) in typed]
    # With nothing else to go by, two files are one learner's only if their whole paths agree.
    return fold(student or next(iter(known), "") or "/".join(names) or delivery.upload.label)


def _not_renamed(
    owned: Iterable[list[Delivery]], everything: list[Delivery]
) -> list[list[Delivery]]:
    """A file that matched nobody, and has been renamed or cleared away, leaves no row behind."""
    latest = max(everything, key=lambda each: each.batch, default=None)
    now = {
        each.file.name for d in everything for each in d.filed if latest and d.batch == latest.batch
    }

    def is_gone(delivery: Delivery) -> bool:
        assert latest is not None
        if delivery.batch == latest.batch or delivery.upload.account:
            return False
        if not delivery.filed:
            return delivery.source == latest.source
        was_named = _names_in(delivery.upload)
        typed = [each.student for each in delivery.filed if each.student]
        is_own = any(ids.alike(name, student) for name in was_named for student in typed)
        is_back = all(each.file.name in now for each in delivery.filed)
        return is_back and (delivery.source == latest.source or not is_own)

    return [group for group in owned if not all(map(is_gone, group))]


def _fill(learner: Learner, deliveries: list[Delivery], labs: list[str]) -> Learner:
    if not deliveries:
        return learner
    learner.uploaded = True
    learner.deliveries = deliveries
    learner.choose_works(deliveries, labs)
    latest = max(each.batch for each in deliveries)  # a file that was sent again needs no flag
    for upload in (each.upload for each in deliveries if each.batch == latest):
        if upload.problem:
            learner.flags.append(Flag("unreadable", f"{upload.label}: {upload.problem}", True))
    filed = [each for delivery in deliveries for each in delivery.filed]
    newest = [each for each in filed if each.batch == latest]
    if newest and not any(each.lab in labs for each in newest):
        other = ", ".join(sorted({each.lab for each in newest}))
        learner.flags.append(Flag("wrong lab", f"It holds only {other}, which was not set.", True))

    best_first = [*learner.works.values(), *filed]
    uploads = [each.upload for each in best_first] + [each.upload for each in deliveries]
    learner.account = next((each.account for each in uploads if each.account), None)
    learner.name = learner.name or (line(learner.account.name) if learner.account else "")
    typed = [each.student for each in best_first]
    by_file = [*_names_in(uploads[0]), uploads[0].label]
    learner.student = learner.student or next(filter(None, [*typed, learner.name, *by_file]))
    return learner


def _check_ids(learners: list[Learner], roster: Roster) -> bool:
    """Flag each id that is not its uploader's. False if names gave no way to tell."""
    pairs = [(learner, work) for learner in learners for work in learner.works.values()]
    pairs = [(learner, work) for learner, work in pairs if work.student]
    fits = [_fits(learner, work, roster) for learner, work in pairs]
    # Where ids are nothing like names, as with student numbers, a difference shows nothing.
    telling = 2 * sum(fits) >= len(fits)
    users: dict[str, set[Learner]] = defaultdict(set)
    for learner, work in pairs:
        users[fold(work.student or "")].add(learner)
    for (learner, work), fit in zip(pairs, fits, strict=True):
        student = work.student or ""
        is_shared = len(users[fold(student)]) > 1
        is_anothers = is_shared or roster.find(student) not in (None, learner.row)
        is_named = learner.row is not None or learner.account or _names_in(work.upload)
        if not fit and (is_anothers or (telling and is_named)):
            text = f"{work.upload.label} has the id {student}, and was graded on that id's numbers."
            if (flag := Flag("id differs", text, True, student)) not in learner.flags:
                learner.flags.append(flag)
            if learner.row is None and learner.account:
                learner.student = learner.name or learner.account.number
    return telling or not (roster.rows or any(learner.account for learner in learners))


def _fits(learner: Learner, work: Filed, roster: Roster) -> bool:
    student = work.student or ""
    account = work.upload.account
    if learner.row is not None:
        return learner.row in roster.candidates(student)
    names = [account.name] if account else _names_in(work.upload)
    if _is_its_number(student, account) or any(ids.alike(name, student) for name in names):
        return True
    words = [plain(word) for word in re.split(r"[\W_]+", student.partition("@")[0])]
    if account:  # a login is often a name with a number after it
        words = [word.rstrip("0123456789") for word in words]
    return any(words) and any(all(word in plain(name) for word in words) for name in names)


def _is_its_number(student: str, account: Account | None) -> bool:
    return account is not None and ids.alike(student, account.number)


def _flag_ids_that_are_alike(learners: list[Learner]) -> None:
    """With no roster to say so, 123 and 00123 may be one person or two."""
    by_core = defaultdict(list)
    for learner in learners:
        by_core[ids.core(learner.student)].append(learner)
    for near in by_core.values():
        for learner in near:
            others = {each.student for each in near if fold(each.student) != fold(learner.student)}
            if others and not learner.account:
                text = f"This may be the same person as {', '.join(sorted(others))}."
                learner.flags.append(Flag("duplicate", f"{text} A roster would settle it."))


def _make_ids_unique(learners: list[Learner]) -> None:
    taken: set[str] = set()
    for learner in learners:
        wanted = learner.student
        count = 1
        while fold(learner.student) in taken:
            count += 1
            first_try = learner.account.key if learner.account and count == 2 else count
            learner.student = f"{wanted} ({first_try})"
        taken.add(fold(learner.student))
