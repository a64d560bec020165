"""The source of the lesson, which `conjucheck.lesson.copy` hands to a teacher."""
