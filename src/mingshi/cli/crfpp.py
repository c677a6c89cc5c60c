"""`mingshi crf-learn` and `mingshi crf-test`, with CRF++'s arguments."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mingshi.errors import DataError, SettingError, quote
from mingshi.files import refuse_overwrite, replacing

commands = typer.Typer()

_BANNER = "mingshi, standing in for CRF++ 0.59"


def _log(line: str) -> None:
    print(line, flush=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(_BANNER)
        raise typer.Exit


def _positive(value: float) -> float:
    if not 1e-9 <= value <= 1e9:
        raise typer.BadParameter("give a number from 1e-9 to 1e9.")
    return value


@commands.command("crf-learn")
def crf_learn(
    files: Annotated[list[Path], Argument(metavar="TEMPLATE TRAIN MODEL")],
    freq: Annotated[int, Option("--freq", "-f", min=0, help="Keep a feature that is seen this often.")] = 1,
    maxiter: Annotated[
        int, Option("--maxiter", "-m", min=1, help="The most evaluations of the objective.")
    ] = 100_000,
    cost: Annotated[
        float, Option("--cost", "-c", callback=_positive, help="C: the larger, the closer the fit.")
    ] = 1.0,
    eta: Annotated[
        float, Option("--eta", "-e", min=0, help="Stop after three relative changes below this.")
    ] = 0.0001,
    algorithm: Annotated[str, Option("--algorithm", "-a", help="CRF, CRF-L2, CRF-L1 or MIRA.")] = "CRF",
    thread: Annotated[int, Option("--thread", "-p", min=0, max=1024, help="0 is every core.")] = 0,
    shrinking_size: Annotated[
        int, Option("--shrinking-size", "-H", min=1, help="MIRA: rest a sentence after so many clean visits.")
    ] = 20,
    textmodel: Annotated[bool, Option("--textmodel", "-t", help="Also write MODEL.txt.")] = False,
    convert: Annotated[
        bool, Option("--convert", "-C", help="Take TEXT_MODEL BINARY_MODEL, and convert.")
    ] = False,
    version: Annotated[bool, Option("--version", "-v", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Train as CRF++'s crf_learn does. CRF++ reads the model."""
    from mingshi.compat.crf_learn import ALGORITHMS, Learner, Options, read_templates
    from mingshi.compute.threads import thread_count
    from mingshi.corpus.table import read_table
    from mingshi.linear.crfpp.model import CrfppModel

    if len(files) != (2 if convert else 3):
        raise SettingError("give TEMPLATE TRAIN MODEL, or -C TEXT_MODEL BINARY_MODEL.")
    if algorithm.upper() not in ALGORITHMS:
        raise SettingError(f"there is no algorithm {quote(algorithm)}. Choose from {', '.join(ALGORITHMS)}.")
    *inputs, output = files
    with ExitStack() as stack:
        outputs = [output, *([Path(f"{output}.txt")] if textmodel and not convert else [])]
        for path in outputs:
            refuse_overwrite(path, *inputs)
        binary, *texts = [
            stack.enter_context(stack.enter_context(replacing(path)).open("wb")) for path in outputs
        ]
        if convert:
            CrfppModel.read(inputs[0]).write_binary(binary)
            return
        started, table = time.perf_counter(), read_table(inputs[1])
        if not len(table):
            raise DataError(f"{inputs[1]}: holds no sentences.")
        options = Options(
            freq=freq,
            maxiter=maxiter,
            cost=cost,
            eta=eta,
            algorithm=algorithm.upper(),
            threads=thread_count(thread or None),
            shrinking_size=shrinking_size,
        )
        learner = Learner(table, str(inputs[1]), read_templates(inputs[0], len(table.columns) - 1), options)
        counts = "".join(f"{count}.. " for count in range(100, learner.sentences + 1, 100))
        _log(
            f"{_BANNER}\n\nreading training data: {counts}\n"
            f"Done!{time.perf_counter() - started:.2f} s\n\n"
            f"Number of sentences: {learner.sentences}\nNumber of features:  {learner.size}\n"
            f"Number of thread(s): {options.threads}\nFreq:                {freq}\neta: "
            f"                {eta:.5f}\n"
            f"C:                   {cost:.5f}\nshrinking size:      {shrinking_size}"
        )
        started, model = time.perf_counter(), learner.learn(_log)
        model.write_binary(binary)
        for text in texts:
            model.write_text(text)
    _log(f"\nDone!{time.perf_counter() - started:.2f} s\n")


@commands.command("crf-test")
def crf_test(
    model: Annotated[Path, Option("--model", "-m", help="A CRF++ model, binary or text.")],
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="By default, standard input.")
    ] = None,
    nbest: Annotated[int, Option("--nbest", "-n", min=0, max=10_000, help="Print this many candidates.")] = 0,
    verbose: Annotated[
        int, Option("--verbose", "-v", min=0, help="1 adds probabilities, 2 those of every label.")
    ] = 0,
    cost_factor: Annotated[
        float, Option("--cost-factor", "-c", callback=_positive, help="A factor on every score.")
    ] = 1.0,
    output: Annotated[Path | None, Option("--output", "-o", help="By default, standard output.")] = None,
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Label column files as CRF++'s crf_test does."""
    from mingshi.compat.crf_test import label_table
    from mingshi.corpus.source import display_name
    from mingshi.corpus.table import read_table, read_tables
    from mingshi.linear.crfpp.model import CrfppModel

    with ExitStack() as stack:
        stream = sys.stdout.buffer
        if output is not None:
            refuse_overwrite(output, model, *files or [])
            stream = stack.enter_context(stack.enter_context(replacing(output)).open("wb"))
        loaded = CrfppModel.read(model)
        style: dict[str, Any] = {"verbosity": verbose, "n_best": nbest, "cost_factor": cost_factor}
        for path in files or ["-"]:
            for table in [read_table(path)] if Path(path).is_file() else read_tables(path):
                stream.writelines(
                    label_table(loaded, table, model_name=model, table_name=display_name(path), **style)
                )
                stream.flush()
