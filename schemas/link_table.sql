-- A link table between two entities, one of which has a key of two columns.
--
--   students(id)   courses(department, number)   enrolments(student_id, department, number, grade)

-- A constant is one value, so the parts of a key are joined by a character that they don't hold.
CREATE VIEW helper.enrolment AS
    SELECT student_id AS student, department || '/' || number AS course, grade FROM enrolments;

CREATE VIEW domain.student AS SELECT id FROM students;
CREATE VIEW domain.course AS SELECT department || '/' || number FROM courses;

CREATE VIEW Takes AS SELECT student, course FROM helper.enrolment;

-- With `truth`, a course that is not graded yet, or not taken, is unknown rather than failed.
CREATE VIEW Passed AS SELECT student, course, grade >= 50 AS truth FROM helper.enrolment;
