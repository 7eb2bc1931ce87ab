# CAT-Seg as released, on CLIP ViT-B/16. `CostAggregator`'s defaults are the released sizes.
model = dict(
    type="CATSeg",
    encoder=dict(
        type="ImageTextEncoder",
        name="openai/clip-vit-base-patch16",
        image_size=384,
        template="a photo of a {} in the scene",
        finetune=True,
    ),
    aggregator=dict(type="CostAggregator"),
    test_cfg=dict(size=640, window=384, stride=256),
)
find_unused_parameters = True  # Dense features skip the queries of CLIP's last block.
