import numpy as np
import pytest

from jaxtag.jets.kinematics import principal_offsets


def test_a_call_whose_shapes_disagree_with_the_annotations_fails():
    with pytest.raises(TypeError, match="principal_offsets"):
        principal_offsets(np.ones(3), np.ones(3), np.ones(1))
