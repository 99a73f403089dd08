import re
import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st
from support.models import IMAGES, REGRESSION

from fedseal.node.admin.proposal import check_roster
from fedseal.node.config.run import RunConfig
from fedseal.node.config.scaffold import run_text
from fedseal.node.config.toml import spell
from fedseal.trainer.data.schema import CategoryColumn, LabelColumn, NumberColumn, TableSchema
from fedseal.trainer.defaults import MNIST_TRAINING, suggest

VALUES = st.recursive(
    st.text()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def read(text):
    return RunConfig.model_validate(tomllib.loads(text))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(VALUES)
def test_any_value_reads_back(value):
    assert tomllib.loads(f"value = {spell(value)}") == {"value": value}


def test_the_file_holds_exactly_the_draft():
    columns = [
        NumberColumn(name='dose "µg" {0}\n[training]', kind="number", range=(-1e20, 2e-7), missing=[""]),
        CategoryColumn(name="a\\b", kind="category", categories=["\x7f\x1b", "# no comment", "😀"]),
        LabelColumn(name="y", kind="label", classes=["0", "1"], aliases={"not sure": "0"}),
    ]
    for schema in (TableSchema(kind="table", columns=columns), IMAGES, REGRESSION):
        training = suggest(schema, 300)[1]
        config = read(run_text(schema, training))
        assert (config.data_schema, config.training.model_dump()) == (schema, training.model_dump())


def test_the_commented_settings_work_once_uncommented():
    config = read(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", run_text(IMAGES, MNIST_TRAINING)))
    check_roster(config)
    assert config.privacy.differential and "train" in config.deadlines.model_fields_set
