from pathlib import Path

import pytest

from rl_mind_grader.classroom.identities import Directory, identify, newly_enrolled
from rl_mind_grader.classroom.roster import Student, read_roster
from rl_mind_grader.classroom.uploads import Upload

CLEAN = "id,first_name,last_name,email\n007,Zoé,Roy,z@example.org\nbn,Bo,Ng,b@example.org\n"
STUDENTS = [
    Student("007", "Zoé", "Roy", "z@example.org"),
    Student("bn", "Bo", "Ng", "b@example.org"),
]


def read(content):
    Path("roster.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_roster(Path("roster.csv"))


def ids(uploads, students, earlier=()):
    return list(identify(uploads, Directory(students, {"007", "bn"}), dict(earlier)))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n;;;\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",", " , "),
        "Class of 2030,,,\n\n" + CLEAN + CLEAN,
        CLEAN.replace("id,first_name,last_name,email", "Student ID,FIRST NAME,Surname,E-mail"),
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(content):
    assert read(content) == STUDENTS


def test_the_gradebooks_of_canvas_and_moodle_serve_as_rosters():
    canvas = 'Student,ID,SIS Login ID,Section\n  Points Possible,,,\n"Ng, Bo",77,bn,A\n'
    assert read(canvas) == [Student("bn", "Bo", "Ng", lms_user_id="77")]
    moodle = "Identifier,Full name,ID number\nParticipant 5,Bo Ng,bn\n"
    assert ids([Upload("B. Ng", "5")], read(moodle)) == ["bn"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no column is headed"),
        ("id,name\n,Bo\n", "line 2: the id is missing"),
        ("id,name\n../x,Bo\n", "cannot name a folder"),
        ("id,name\nbn,Bo\nBN,Ben\n", "line 3: two students"),
        ("id,name\nbn,Ng, Bo\n", "more fields"),
        (b"PK\x03\x04", "Save it as CSV"),
    ],
)
def test_an_ambiguous_roster_is_refused(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_folders_find_their_students_despite_case_and_lost_zeros():
    uploads = [Upload("7"), Upload("BN"), Upload("new")]
    assert ids(uploads, STUDENTS) == ["007", "bn", "new"]


def test_namesakes_never_share_a_mark():
    both = [Upload("Bo Ng", "1"), Upload("Bo Ng", "2")]
    assert ids(both, STUDENTS) == ["Bo Ng_1", "Bo Ng_2"]
    assert ids(both, STUDENTS, {"2": "bn"}) == ["Bo Ng_1", "bn"]
    assert ids(both[:1], STUDENTS, {"2": "bn"}) == ["Bo Ng_1"]


def test_the_roster_comes_before_a_name_left_by_an_earlier_assignment():
    assert ids([Upload("Bo Ng", "1")], [Student("Bo Ng"), *STUDENTS]) == ["bn"]


def test_a_mark_moves_to_the_rosters_id_only_if_it_is_clear_whose_it_is():
    namesakes = {"1": "Bo Ng", "2": "Bo Ng_2"}
    assert newly_enrolled({**namesakes, "3": "Zoe Roy"}, STUDENTS) == {"Zoe Roy": "007"}
    assert newly_enrolled(namesakes, [Student("bn", lms_user_id="2")]) == {"Bo Ng_2": "bn"}
    assert newly_enrolled({"1": "Bo Ng", "2": "Ng Bo", "3": "007"}, STUDENTS) == {}
