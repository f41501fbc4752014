"""Which student an upload belongs to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from rl_mind_grader.classroom.roster import Student, folder_name, letters
from rl_mind_grader.classroom.uploads import Upload


class Directory:
    """The ids that answer to an id, nearly to one, to a platform's number, or to a name.

    Where several do, those on the `roster` come first: the others may be left over from an export
    that was graded before its student was on the roster.
    """

    def __init__(self, students: Iterable[Student], roster: Collection[str]):
        self.roster = roster
        self.ids: dict[tuple[str, str], set[str]] = defaultdict(set)
        for student in students:
            first, last = student.first_name or "", student.last_name or ""
            self.ids["id", student.id].add(student.id)
            self.ids["nearly", _as_excel_leaves_it(student.id)].add(student.id)
            for number in (student.id, student.lms_user_id or ""):
                self.ids["number", number.removeprefix("Participant ")].add(student.id)
            for name in (first + last, last + first, student.id):
                self.ids["name", letters(name)].add(student.id)

    def in_an_export(self, name: str, number: str, has_namesake: bool) -> str | None:
        by_name = set() if has_namesake else self.ids["name", letters(name)]
        return self._only(self.ids["number", number]) or self._only(by_name)

    def in_a_folder(self, name: str, other_folders: set[str]) -> str | None:
        nearly = self.ids["nearly", _as_excel_leaves_it(name)] - other_folders
        return self._only(self.ids["id", name]) or self._only(nearly)

    def _only(self, ids: set[str]) -> str | None:
        fits = [student for student in ids if student in self.roster] or list(ids)
        return fits[0] if len(fits) == 1 else None


def _as_excel_leaves_it(student: str) -> str:
    return student.casefold().lstrip("0")


def identify(
    uploads: Collection[Upload], directory: Directory, earlier: Mapping[str, str]
) -> dict[str, Upload]:
    """Give each upload a student's id: an enrolled student's, if exactly one fits.

    `earlier` maps an export's numbers to the ids that they have had before, so that a namesake
    who hands in later takes nobody's place.
    """
    names = Counter(letters(upload.name) for upload in uploads)
    folders = {upload.name for upload in uploads}
    taken = {student.casefold() for student in earlier.values()}

    def id_of(name: str, number: str) -> str:
        if not number:
            return directory.in_a_folder(name, folders) or folder_name(name)
        if number in earlier:
            return earlier[number]
        has_namesake = names[letters(name)] > 1
        fallback = f"{name}_{number}" if has_namesake else name
        student = directory.in_an_export(name, number, has_namesake) or folder_name(fallback)
        return folder_name(f"{name[:60]}_{number}") if student.casefold() in taken else student

    identified: dict[str, Upload] = {}
    used: set[str] = set()
    for upload in uploads:
        student = id_of(upload.name, upload.number)
        while student.casefold() in used:  # "Ann" and "ann" are one folder on macOS
            student += "_"
        used.add(student.casefold())
        identified[student] = upload
    return identified


def newly_enrolled(earlier: Mapping[str, str], roster: Collection[Student]) -> dict[str, str]:
    """The roster's id for each student who was graded under their name in an export."""
    directory = Directory(roster, {student.id for student in roster})
    names = {number: student.removesuffix(f"_{number}") for number, student in earlier.items()}
    counts = Counter(map(letters, names.values()))
    fits = {
        earlier[number]: directory.in_an_export(name, number, counts[letters(name)] > 1)
        for number, name in names.items()
        if earlier[number] not in directory.roster
    }
    claims = Counter(fits.values())
    return {old: new for old, new in fits.items() if new is not None and claims[new] == 1}
