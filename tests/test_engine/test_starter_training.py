import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d import MSTA3DInferencer
from msta3d.apis.configs import config_path
from msta3d.engine.muon import KernelMuon, orthogonalize
from msta3d.fileio.checkpoint import read_checkpoint


@pytest.mark.parametrize("shape", [(200, 32), (24, 96)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    values = u.T @ orthogonalize(matrix) @ vh.T
    assert ((values.diag() > 0.6) & (values.diag() < 1.25)).all()
    assert (values - values.diag().diag()).abs().max() < 0.1


def test_muon_is_adamw_on_small_weights_and_resumes_to_the_same_weights():
    torch.manual_seed(0)
    start = [torch.randn(8, 24, 32), torch.randn(3, 32), torch.randn(32)]

    def descend(kind, reload=False):
        weights = [torch.nn.Parameter(value.clone()) for value in start]
        optimizer = kind(weights, lr=0.05)
        for _ in range(30):
            if reload:
                state, optimizer = optimizer.state_dict(), kind(weights, lr=0.05)
                optimizer.load_state_dict(state)
            optimizer.zero_grad()
            sum(weight.square().sum() for weight in weights).backward()
            optimizer.step()
        return weights

    muon, adamw = descend(KernelMuon), descend(torch.optim.AdamW)
    torch.testing.assert_close(muon[1:], adamw[1:])
    assert muon[0].norm() < 0.8 * start[0].norm() and not torch.allclose(muon[0], adamw[0])
    torch.testing.assert_close(descend(KernelMuon, reload=True), muon)


@pytest.mark.parametrize(("least", "seen"), [(1, 3), (200, 4)])
def test_the_starter_config_trains_freezes_its_norms_and_segments(
    plugin, known_room, tmp_path, monkeypatch, least, seen
):
    monkeypatch.setattr("msta3d.engine.freeze_norm_hook.LEAST_BATCHES", least)
    cfg = Config.fromfile(config_path("msta3d-plus_pyramid_1xb1-starter_varied"))
    cfg.model.backbone.update(channels=(8, 24, 24), out_channels=16, voxel_size=0.2)
    cfg.train_cfg.update(max_epochs=2, val_interval=2)
    cfg.train_dataloader.dataset.update(length=2)
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
    cfg.val_dataloader.dataset.update(length=1)
    cfg.update(work_dir=str(tmp_path), log_level="ERROR")
    RUNNERS.build(cfg).train()
    weights = read_checkpoint(tmp_path / "epoch_2.pth")["state_dict"]
    assert {int(v) for k, v in weights.items() if k.endswith("num_batches_tracked")} == {seen}
    (result,) = MSTA3DInferencer(weights=tmp_path / "epoch_2.pth")(known_room)["predictions"]
    assert result.classes[-1] == "object" and np.shape(result.instance) == (len(known_room),)
