"""Weights of the authors' MSTA3D, and of the backbone that it shares with SSTNet and SPFormer."""

import re

from torch import Tensor

from msta3d.structures.errors import InputError

_BLOCK = {
    "conv_branch.0": "first.act.norm",
    "conv_branch.2": "first.conv",
    "conv_branch.3": "second.act.norm",
    "conv_branch.5": "second.conv",
    "i_branch.0": "skip",
}
_STAGE = {"blocks": "encoder", "blocks_tail": "decoder", "conv": "down", "deconv": "up"}
_DECODER = {
    r"query\.weight": "queries",
    r"(input_proj|out_norm)\.": r"\1.",
    r"(cross|self)_attn_layers\.(\d+)\.attn\.in_proj_": r"layers.\2.\1_attn.in_proj.",
    r"(cross|self)_attn_layers\.(\d+)\.attn\.out_proj\.": r"layers.\2.\1_attn.out_proj.",
    r"self_attn_layers\.(\d+)\.attn\.talking_head\.": r"layers.\1.self_attn.mix.",
    r"self_attn_layers\.(\d+)\.norm\.": r"layers.\1.self_attn.norm.",
    r"ffn_layers\.(\d+)\.net\.0\.": r"layers.\1.ffn.0.",
    r"ffn_layers\.(\d+)\.net\.3\.": r"layers.\1.ffn.2.",
    r"ffn_layers\.(\d+)\.norm\.": r"layers.\1.norm.",
    r"x_mask\.": "mask_proj.",
    r"x_box\.": "regularizer.superpoint_boxes.",
    r"x_mask_box\.0\.": "regularizer.proj.",
    r"out_score\.": "mask_score_head.",
    r"out_(cls|box|box_score)\.": r"\1_head.",
}
# The criterion's constants, and a norm whose result the authors' code discards.
_UNUSED = r"criterion\.|decoder\.cross_attn_layers\.\d+\.norm\."


def convert_name(key: str) -> str | None:
    """Return our name for one of the authors' weights, or None if we have no such weight."""
    if found := re.fullmatch(r"(input_conv|output_layer)\.0\.(\w+)", key):
        return f"backbone.{'stem' if found[1] == 'input_conv' else 'out.norm'}.{found[2]}"
    if found := re.fullmatch(r"unet((?:\.u)*)\.(blocks|blocks_tail)\.block(\d+)\.(.+)\.(\w+)", key):
        depth, stage, block, layer, leaf = found.groups()
        if layer in _BLOCK:
            return f"backbone.{_STAGE[stage]}.{depth.count('u')}.{block}.{_BLOCK[layer]}.{leaf}"
    if found := re.fullmatch(r"unet((?:\.u)*)\.(conv|deconv)\.([02])\.(\w+)", key):
        depth, stage, layer, leaf = found.groups()
        layer = "act.norm" if layer == "0" else "conv"
        return f"backbone.{_STAGE[stage]}.{depth.count('u')}.{layer}.{leaf}"
    for pattern, replacement in _DECODER.items():
        if re.match(rf"decoder\.{pattern}", key):
            return re.sub(rf"^decoder\.{pattern}", f"decoder.{replacement}", key)
    return None


def convert_weights(state: dict[str, Tensor], backbone_only: bool = False) -> dict[str, Tensor]:
    """Rename and reshape a state dict of the authors'.

    Kernels may be spconv 2's (out, k, k, k, in) or spconv 1's (k, k, k, in, out). A kernel with
    three channels in and out would fit both, so the shapes of all kernels decide together.
    """
    state = {key.removeprefix("module."): value for key, value in state.items()}
    names = {key: convert_name(key) or "" for key in state if not re.match(_UNUSED, key)}
    if backbone_only:
        names = {key: name for key, name in names.items() if name.startswith("backbone.")}
    kernels = [state[key].shape for key, name in names.items() if name and state[key].ndim == 5]
    if not kernels:
        raise InputError("it holds no sparse U-Net of MSTA3D, SPFormer or SSTNet")
    if unknown := [key for key, name in names.items() if not name]:
        raise InputError(
            f"MSTA3D has no weight {unknown[0]}; to take the backbone alone, use --backbone-only"
        )
    out_first, out_last = (all(len(set(k[at : at + 3])) == 1 for k in kernels) for at in (1, 0))
    if out_first == out_last:
        raise InputError("its kernels are not all (out, k, k, k, in) or all (k, k, k, in, out)")

    def convert(value: Tensor) -> Tensor:
        if value.ndim != 5:
            return value
        kernel = (value.permute(1, 2, 3, 4, 0) if out_first else value).flatten(0, 2)
        if len(kernel) > 1:
            return kernel.contiguous()
        # Both versions of spconv read a 1x1x1 kernel's memory as (in, out), whatever its shape.
        return value.reshape(kernel.shape[1:]).T.contiguous()

    return {name: convert(state[key]) for key, name in names.items()}
