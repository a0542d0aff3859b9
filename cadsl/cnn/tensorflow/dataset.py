"""Labelled batches of diagrams as a `tf.data.Dataset`."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from cadsl.cnn.tensorflow.quiet import tf


class LabelledBatches(Protocol):
    """Batches that can be gone through again and again. Labels are integers if `is_classes`."""

    diagram_shape: tuple[int, ...]
    label_shape: tuple[int, ...]
    is_classes: bool

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]: ...


def make_dataset(batches: LabelledBatches) -> Any:
    """Diagrams as float32 with one channel, as compiled models take frames, and their labels."""
    signature = (
        tf.TensorSpec((None, *batches.diagram_shape, 1), tf.float32),
        tf.TensorSpec((None, *batches.label_shape), tf.int64 if batches.is_classes else tf.float32),
    )
    dataset = tf.data.Dataset.from_generator(
        lambda: ((diagrams[..., None], labels) for diagrams, labels in batches),
        output_signature=signature,
    )
    return dataset.apply(tf.data.experimental.assert_cardinality(len(batches))).prefetch(2)
