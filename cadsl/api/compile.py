"""An automaton's rules written for other programs: TensorFlow, NumPy, Golly, or as plain DSL."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from cadsl.api.inputs.layers import redirect_layer_files
from cadsl.api.inputs.options import Overrides, check_choice, check_keywords
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.networks import build_blueprint
from cadsl.api.outputs.saved_model import replace_saved_model
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.summary import LayerSummary, summarize_layers, trace_one_step
from cadsl.cnn.verification import TOLERANCE, Model, verify
from cadsl.formats.output import check_outputs, replace_atomically
from cadsl.model.errors import CadslError, Location

SUFFIXES = {"tf": ".keras", "savedmodel": "", "npz": ".npz", "golly": ".rule", "ca": ".ca"}


@dataclass(frozen=True)
class Compiled:
    """What was compiled, and the `path` that it went to, if any.

    Golly rules and DSL have their `text`. A network has its `layers`, the number of cells on which
    it was `verified` against the reference back end, the `tolerance` that its real layers were
    held to and, if asked for, each layer's output in one `step`.
    """

    path: Path | None
    text: str | None = field(default=None, repr=False)
    layers: tuple[LayerSummary, ...] = field(default=(), repr=False)
    verified: int = 0
    step: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    tolerance: float = 0

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return sum(layer.parameters for layer in self.layers)


@check_keywords
def compile_to(
    setup: Setup,
    output: str | Path | None = None,
    *,
    emit: str | None = None,
    layout: str | None = None,
    selector: str | None = None,
    show_step: bool = False,
    **options: Unpack[Overrides],
) -> Compiled:
    """Write the rules as `emit` says: by default as the output's extension suggests, or as `tf`.

    - `tf`: a `.keras` model. `savedmodel`: a folder with the signatures `step` and `rollout`.
    - `npz`: the bare weights, which need no TensorFlow.
    - `golly`: a `.rule` file. `ca`: DSL with every rule as clauses, written only to a given output.

    The output defaults to the spec's name in the current folder. `layout` and `selector` are those
    of `to_keras`, and other options are those of `CellularAutomaton.replace`.
    """
    setup = apply_overrides(setup, **options)
    path = None if output is None else Path(output)
    emit = _choose_format(emit, path)
    if emit in ("golly", "ca") and (layout or selector or show_step):
        raise CadslError(f"`--emit {emit}` writes no network, so it takes no options for one")
    if emit == "ca" and path is None:
        return Compiled(None, _format_text(setup, emit, Path()))
    path = path or Path(setup.stem + SUFFIXES[emit])
    files, folders = ([], [path]) if emit == "savedmodel" else ([path], [])
    check_outputs(files, setup.inputs, folders)
    if emit in ("golly", "ca"):
        text = _format_text(setup, emit, path)
        with replace_atomically(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return Compiled(path, text)
    plan = build_blueprint(setup, layout, selector)
    with (replace_saved_model if emit == "savedmodel" else replace_atomically)(path) as scratch:
        verified = verify(_save_network(plan, emit, scratch), plan)
    step = trace_one_step(plan, setup.spec.seed) if show_step else {}
    network = plan.network
    tolerance = TOLERANCE if any(network.inputs[name].is_real for name in network.outputs) else 0
    return Compiled(path, None, tuple(summarize_layers(network)), verified, step, tolerance)


def _choose_format(emit: str | None, path: Path | None) -> str:
    """What to emit. As in TensorFlow, a model whose name has no extension is a SavedModel."""
    if path is None:
        return check_choice("kind of output", emit or "tf", tuple(SUFFIXES))
    named = {suffix: kind for kind, suffix in SUFFIXES.items()}.get(path.suffix)
    if emit is None or (emit == "tf" and not path.suffix):
        if named is None:
            raise CadslError(
                "the extension does not say what to write; use .keras, .npz, .rule, .ca or --emit",
                Location(str(path)),
            )
        return named
    suffix = SUFFIXES[check_choice("kind of output", emit, tuple(SUFFIXES))]
    misleading = path.suffix and named is not None
    if named != emit and (misleading or emit == "tf"):
        ending = f"ends in {suffix}" if suffix else "has no extension"
        raise CadslError(f"for `--emit {emit}`, give a name that {ending}", Location(str(path)))
    return emit


def _save_network(plan: Blueprint, emit: str, path: Path) -> Model:
    if emit == "npz":
        plan.network.save_npz(path)
        return plan.network
    from cadsl.cnn.tensorflow.saving import save_keras, save_saved_model

    return (save_keras if emit == "tf" else save_saved_model)(plan, path)


def _format_text(setup: Setup, emit: str, path: Path) -> str:
    from cadsl.formats.rules.golly_export import format_rule_file
    from cadsl.language.printer import print_spec

    if emit == "golly":
        return format_rule_file(setup.spec.automaton, path.stem)
    folder = setup.path.parent if setup.path else Path()
    automaton = redirect_layer_files(setup.spec.automaton, folder, path.parent)
    return print_spec(replace(setup.spec, automaton=automaton), expand=True)
