# What turns MSTA3D or MSTA3D+ into PromptedMSTA3D, at UNINEXT's widths.
prompt_heads = dict(
    type="PromptedMSTA3D",
    prompt_dims=256,
    text_encoder=dict(
        type="TextPromptEncoder", name="sentence-transformers/all-MiniLM-L6-v2", text_dims=384
    ),
    annotation_encoder=dict(type="AnnotationPromptEncoder"),
    fusion=dict(type="PromptFusion", inner_dims=2048, num_heads=8, dropout=0.1),
    retrieval=dict(type="RetrievalHead"),
    embedding_head=dict(type="EmbeddingHead", embed_dims=256),
)
