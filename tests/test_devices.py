import flax.linen as nn
import jax
import pytest

from jaxtag import default_recipe, devices


@pytest.mark.parametrize(
    ("has_driver", "platform", "chosen", "says"),
    [
        (True, "cpu", None, True),
        (True, "gpu", None, False),
        (True, "cpu", "cpu", False),
        (False, "cpu", None, False),
    ],
)
def test_a_command_names_the_cure_for_an_unused_gpu(
    has_driver, platform, chosen, says, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", tmp_path if has_driver else tmp_path / "absent")
    monkeypatch.setattr(devices, "platform", lambda: platform)
    monkeypatch.setattr(devices, "cache_compilations", lambda: None)
    monkeypatch.setattr(type(jax.config), "values", {"jax_platforms": chosen})
    devices.prepare_command()
    assert (f"jax[cuda13]=={jax.__version__}" in capsys.readouterr().err) == says


def test_the_platform_follows_the_default_device():
    with jax.default_device(jax.devices("cpu")[0]):
        assert devices.platform() == "cpu"


@pytest.mark.parametrize(
    ("model", "jets", "on_cpu", "on_gpu"),
    [
        ("convnet", 5_000, 64, 64),
        ("convnet", 30_000, 64, 256),
        ("transformer", 54_000, 128, 512),
        ("subjet_net", 2_000_000, 1024, 1024),
        (nn.Dense(2), 54_000, 128, 128),
    ],
)
def test_an_accelerator_gets_larger_batches_where_there_are_jets_enough(
    monkeypatch, model, jets, on_cpu, on_gpu
):
    def recipe(platform):
        monkeypatch.setattr(devices, "platform", lambda: platform)
        return default_recipe(model, jets)

    usual, larger = recipe("cpu"), recipe("gpu")
    assert (usual.batch_size, larger.batch_size) == (on_cpu, on_gpu)
    assert (larger.learning_rate / usual.learning_rate) ** 2 == pytest.approx(on_gpu / on_cpu)
