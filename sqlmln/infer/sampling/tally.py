"""Counting the features of a chain's samples, at the cost of what changed between them."""

from sqlmln.infer.compiled import kernel
from sqlmln.infer.graph import Booleans, Floats, Integers
from sqlmln.infer.sampling.layout import Layout


@kernel
def count_features(
    layout: Layout, record: Booleans, count_starts: Integers, features: Integers, amounts: Floats, out: Floats
) -> None:
    """Set each row of `out` to the counts in that row of `record`, by changing one node at a time."""
    truth = record[0]  # It walks through the other rows.
    for factor in range(len(layout.starts) - 1):
        is_true = True
        for position in range(layout.starts[factor], layout.starts[factor + 1]):
            is_true &= truth[layout.literals[position] >> 1] != layout.literals[position] & 1
        for entry in range(count_starts[factor], count_starts[factor + is_true]):
            out[0, features[entry]] += amounts[entry]
    for row in range(1, len(record)):
        for feature in range(out.shape[1]):
            out[row, feature] = out[row - 1, feature]
        for node in range(len(truth)):
            if truth[node] == record[row, node]:
                continue
            truth[node] = record[row, node]
            for index in range(layout.occurrence_starts[node], layout.occurrence_starts[node + 1]):
                factor, others_hold = layout.occurrences[index, 0] >> 1, True
                for position in range(layout.starts[factor], layout.starts[factor + 1]):
                    other = layout.literals[position]
                    if other >> 1 != node and truth[other >> 1] == other & 1:
                        others_hold = False
                        break
                direction = -1.0 if truth[node] == layout.occurrences[index, 0] & 1 else 1.0
                for entry in range(count_starts[factor], count_starts[factor + others_hold]):
                    out[row, features[entry]] += direction * amounts[entry]
