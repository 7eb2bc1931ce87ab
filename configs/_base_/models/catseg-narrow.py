# CAT-Seg at a size that trains on a CPU, on a frozen SigLIP.
model = dict(
    type="CATSeg",
    encoder=dict(type="ImageTextEncoder", name="google/siglip-base-patch16-224"),
    aggregator=dict(
        type="CostAggregator",
        embed_dims=32,
        guidance_dims=32,
        num_layers=1,
        num_heads=2,
        window=7,
        pad_names=0,
        up_channels=(32, 16),
        up_guidance=((32, 16), (16, 8)),
        spatial=True,
        classwise=True,
    ),
)
