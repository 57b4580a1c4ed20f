import jax
import pytest

from jaxtag import devices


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
