# The lesson as a marimo notebook. Its words are in text.md and its panels in panels.py.
# Open it with `marimo edit notebook.py`. A new panel needs a pair of cells like those below.
# marimo writes this file, without annotations:
# mypy: ignore-errors

import marimo

app = marimo.App(app_title="Conjugacy: a posterior you can check")


@app.cell
def _():
    from pathlib import Path

    from conjucheck.lesson.live import Lesson

    lesson = Lesson(Path(__file__).parent)
    return (lesson,)


@app.cell
def _(lesson):
    update = lesson.controls("update")
    return (update,)


@app.cell
def _(lesson, update):
    lesson.show("update", update)


@app.cell
def _(lesson):
    square = lesson.controls("square")
    return (square,)


@app.cell
def _(lesson, square):
    lesson.show("square", square)


@app.cell
def _(lesson):
    ridge = lesson.controls("ridge")
    return (ridge,)


@app.cell
def _(lesson, ridge):
    lesson.show("ridge", ridge)


@app.cell
def _(lesson):
    basis = lesson.controls("basis")
    return (basis,)


@app.cell
def _(lesson, basis):
    lesson.show("basis", basis)


@app.cell
def _(lesson):
    evidence = lesson.controls("evidence")
    return (evidence,)


@app.cell
def _(lesson, evidence):
    lesson.show("evidence", evidence)


@app.cell
def _(lesson):
    sampler = lesson.controls("sampler")
    return (sampler,)


@app.cell
def _(lesson, sampler):
    lesson.show("sampler", sampler)


@app.cell
def _(lesson):
    noise = lesson.controls("noise")
    return (noise,)


@app.cell
def _(lesson, noise):
    lesson.show("noise", noise)


@app.cell
def _(lesson):
    laplace = lesson.controls("laplace")
    return (laplace,)


@app.cell
def _(lesson, laplace):
    lesson.show("laplace", laplace)


@app.cell
def _(lesson):
    posterior_exercise = lesson.controls("posterior_exercise")
    return (posterior_exercise,)


@app.cell
def _(lesson, posterior_exercise):
    lesson.show("posterior_exercise", posterior_exercise)


@app.cell
def _(lesson):
    predictive_exercise = lesson.controls("predictive_exercise")
    return (predictive_exercise,)


@app.cell
def _(lesson, predictive_exercise):
    lesson.show("predictive_exercise", predictive_exercise)


@app.cell
def _(lesson):
    latex_exercise = lesson.controls("latex_exercise")
    return (latex_exercise,)


@app.cell
def _(lesson, latex_exercise):
    lesson.show("latex_exercise", latex_exercise)


@app.cell
def _(lesson):
    lesson.closing()


if __name__ == "__main__":
    app.run()
