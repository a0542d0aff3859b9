"""`layer` statements, and the `init` lines of layers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cadsl.formats.text import quote
from cadsl.language.arrays import stack_volumes
from cadsl.language.reading.colors import read_layer_ramps
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.side_files import read_layer_file
from cadsl.language.reading.statements import Statements
from cadsl.language.syntax.source import Source, Syntax, unquote
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray, find_integer_type
from cadsl.model.cells.raster import Raster, RasterProfile
from cadsl.model.errors import CadslError, suggest_or_list, suggest_spelling
from cadsl.model.layer import Layer
from cadsl.model.states import States

LayerValues = Mapping[str, np.ndarray | Raster]
"""Arrays, with NaN for holes, by the name of the layer whose values they give."""

_WIDEST_BYTES = 4


def declare_layers(statements: Statements, reader: Expressions, given: LayerValues) -> None:
    """Put each layer into the reader's scope, with the values that a file or the caller gives."""
    scope = reader.scope
    limits.LAYERS.check(len(statements["layer"]))
    names = [statement.children[0].value for statement in statements["layer"]]
    for name in given:
        if name not in names:
            hint = suggest_or_list(name, names, "layers")
            raise CadslError(f"no layer {quote(name)} to give{hint}")
    fillings = _list_fillings(statements, names, reader.source)
    layers = statements.each("layer", _read_layer, reader, fillings, given)
    for statement, layer in zip(statements["layer"], layers, strict=True):
        scope.define(statement.children[0], layer.read)
        scope.layers[layer.name] = layer


def read_layer_starts(statements: Statements, reader: Expressions) -> tuple[Layer, ...]:
    """The declared layers, with the expressions that they start from and their colours."""
    layers = dict(reader.scope.layers)
    for name, form in _list_fillings(statements, list(layers), reader.source).items():
        if layers[name].values is None:
            initial = reader.whole(form)
            layers[name] = replace(layers[name], initial=initial)
    ramps = statements.one("colors", read_layer_ramps, reader) or {}
    return tuple(replace(layer, ramp=ramps.get(name)) for name, layer in layers.items())


def _list_fillings(statements: Statements, names: list[str], source: Source) -> dict[str, Syntax]:
    """What follows the layer's name in each `init` line that has one."""
    fillings: dict[str, Syntax] = {}
    for statement in statements["init"]:
        if statement.children[0].data == "filling":
            name, form = statement.children[0].children
            if name not in names:
                raise source.error(name, f"no layer {quote(name)}{suggest_spelling(name, names)}")
            if name in fillings:
                raise source.error(name, f"the layer {quote(name)} has two `init` lines")
            fillings[name.value] = form
    return fillings


def _read_layer(
    statement: Syntax, reader: Expressions, fillings: dict[str, Syntax], given: LayerValues
) -> Layer:
    name, kind, origin, stays = statement.children
    source, form = reader.source, fillings.get(name)
    if kind is None and origin is None:
        raise CadslError(f'say what it holds: `layer {name} in 0..9`, `… real` or `… from "FILE"`')
    if origin is not None and form is not None:
        raise source.error(form, f"the layer {quote(name)} is given, so it takes no `init`")
    bounds = None
    if kind is not None and kind.data == "range":
        numbers = reader.integers(kind)
        if any(reader.meanings(end).has_reals for end in kind.children):
            raise source.error(
                kind, f"a range is whole; for real numbers write `layer {name} real`"
            )
        bounds = numbers[0], numbers[-1]
    layer = Layer(
        name.value, bounds, origin is not None, bool(stays), location=source.locate(statement)
    )
    file = next((part for part in (origin, form) if part and part.data == "file"), None)
    dims, states = reader.scope.dims, reader.scope.states
    if name in given:
        layer = fill_layer(layer, given[name], kind is None, dims, states)
    elif file is not None:
        layer = fill_layer(layer, read_layer_file(file, source, name), kind is None, dims, states)
        layer = replace(layer, file=unquote(file.children[0]))
    if layer.bounds and find_integer_type(*layer.bounds).itemsize > _WIDEST_BYTES:
        raise CadslError(
            f"the layer {quote(name)} is wider than 32 bits; narrow it, or make it real"
        )
    return layer


def fill_layer(
    layer: Layer, given: np.ndarray | Raster, is_open: bool, dims: int, states: States
) -> Layer:
    """The layer with its values. If its kind `is_open`, an array of integers makes it whole.

    On a map that has an outside, NaN in a given layer is what nodata is in a raster.
    """
    if isinstance(given, Raster):
        filled = fill_layer(layer, given.fill_holes(layer.rest), is_open, dims, states)
        return replace(filled, raster=given)
    array = np.asarray(given)
    if array.dtype.kind not in "biuf" or not array.size:
        raise CadslError(f"the layer {quote(layer.name)} takes an array of numbers")
    if array.ndim > max(dims, 2) and array.shape[-1] == 1:  # The channel axis of Keras.
        array = array[..., 0]
    if array.ndim not in (dims, dims + 1):
        more = "time" if layer.is_given else "samples"
        raise CadslError(
            f"the layer `{layer.name}` has shape {array.shape}, but the grid is {dims}-D; "
            f"it may have one axis more, for {more}"
        )
    is_map = layer.is_given and dims == 2 and states.outside is not None
    if is_map and (holes := np.isnan(array)).any():
        profile = RasterProfile((array.shape[-2], array.shape[-1]), array.dtype.name)
        raster = Raster(np.where(holes, 0, array), holes, profile)
        return fill_layer(layer, raster, is_open, dims, states)
    if is_open and array.dtype.kind != "f":
        layer = replace(layer, bounds=(min(int(array.min()), 0), max(int(array.max()), 0)))
        limits.MAGNITUDE.check(max(map(abs, layer.bounds or ())))
    return replace(layer, values=FrozenArray(layer.encode(stack_volumes(array, dims), dims)))
