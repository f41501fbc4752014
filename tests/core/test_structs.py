import copy
import dataclasses
import pickle
from dataclasses import dataclass

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rl_mind import Action, Actor, TensorStruct, minibatches
from rl_mind.core import dict_struct, split
from support import numbered


@dataclass(frozen=True)
class Nested(TensorStruct):
    label: str
    x: torch.Tensor
    action: Action
    nothing: None = None


def nested(rows):
    column = torch.tensor(rows, dtype=torch.int64)
    return Nested("label", torch.stack([column, -column], 1), Action(column + 1))


lists = st.lists(st.integers(-99, 99), min_size=1, max_size=8)


@given(lists, st.data())
def test_indexing_agrees_with_a_list(rows, data):
    struct = nested(rows)
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    mask = data.draw(st.lists(st.booleans(), min_size=len(rows), max_size=len(rows)))
    start, stop = data.draw(st.integers(-9, 9)), data.draw(st.integers(-9, 9))
    assert struct[start:stop] == nested(rows[start:stop])
    assert struct[torch.tensor(chosen, dtype=torch.int64)] == nested([rows[i] for i in chosen])
    assert struct[torch.tensor(mask)] == nested([r for r, m in zip(rows, mask, strict=True) if m])
    assert [row.action.value.item() for row in struct] == [row + 1 for row in rows]
    assert len(struct) == len(rows)


@given(st.lists(lists, min_size=1, max_size=4))
def test_joining_agrees_with_lists(parts):
    whole = Nested.cat([nested(part) for part in parts])
    assert whole == nested([row for part in parts for row in part])
    assert TensorStruct.stack(list(whole)) == whole == Nested.cat(split(whole, 3))


@given(lists, st.data())
def test_writing_agrees_with_a_list(rows, data):
    struct, i = nested(rows), data.draw(st.integers(0, len(rows) - 1))
    assert struct.set_(i, nested([1000])[0]) is None
    assert struct == nested([*rows[:i], 1000, *rows[i + 1 :]])


@given(lists, st.integers(1, 10), st.booleans())
def test_minibatches_give_each_row_once(rows, size, shuffle):
    batches = list(minibatches(nested(rows), size, shuffle))
    seen = Nested.cat(batches).x[:, 0].tolist()
    assert (sorted(seen), [len(b) for b in batches[:-1]]) == (
        sorted(rows),
        [size] * (len(batches) - 1),
    )
    assert shuffle or seen == rows


def test_an_own_generator_leaves_the_global_one_alone():
    state = torch.get_rng_state()
    (order,) = minibatches(torch.arange(9), 9, generator=torch.Generator().manual_seed(1))
    assert order.equal(torch.randperm(9, generator=torch.Generator().manual_seed(1)))
    assert state.equal(torch.get_rng_state())


def test_equality_is_by_value():
    assert nested([1, 2]) == nested([1, 2])
    for other in (nested([1, 3]), nested([1]), dataclasses.replace(nested([1, 2]), label=""), 3):
        assert nested([1, 2]) != other


def test_nonsense_is_refused_clearly():
    with pytest.raises(ValueError, match="empty"):
        Action.cat([])
    with pytest.raises(ValueError, match="batch_size.*-1"):
        minibatches(numbered(0, 3), -1)
    with pytest.raises(ValueError, match="no tensor"):
        len(TensorStruct())


def test_structs_are_frozen_copyable_and_differentiable():
    leaf = torch.ones(3, requires_grad=True)
    Action.cat([Action(leaf)[1:], Action(leaf).to(torch.float32)]).value.sum().backward()
    assert leaf.grad.tolist() == [1, 2, 2]
    assert copy.deepcopy(nested([1])) == pickle.loads(pickle.dumps(nested([1]))) == nested([1])
    assert nested([1]).to("meta").action.value.is_meta
    with pytest.raises(dataclasses.FrozenInstanceError):
        nested([1]).x = 0


@given(
    st.lists(
        st.text(max_size=4)
        | st.sampled_from(
            ["class", "a-b", "a_b", "key_a_b", "to", "cat", "self", "_map", "__len__"]
        ),
        min_size=1,
        max_size=5,
        unique=True,
    )
)
def test_dict_structs_take_any_keys(keys):
    struct = dict_struct({key: torch.full((2,), i) for i, key in enumerate(keys)})
    joined = type(struct).cat([struct, pickle.loads(pickle.dumps(struct))[:1]])
    assert [joined[key].tolist() for key in keys] == [[i] * 3 for i in range(len(keys))]


def test_an_actor_passes_on_extra_arguments():
    class Flagged(Actor):
        def forward(self, obs, flag, *, scale=1):
            return Action(obs * scale + flag)

    assert Flagged()(torch.ones(1), True, scale=2).value.item() == 3
