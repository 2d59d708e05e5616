"""The fix for each fault that the doctor can find in a user's own module."""

from toushi.messages import Message

FIXES = {
    "future-leak": Message(
        "fix-future-leak",
        "Hide later keys before the softmax, in every layer: scores.masked_fill(torch.ones(T, "
        "T).tril() == 0, float('-inf')). Look too for any mean, norm or convolution along the "
        "sequence, and for a softmax over the wrong dimension.",
    ),
    "padding-leak": Message(
        "fix-padding-leak",
        "Hide padded keys in every attention, cross-attention too: mask = (ids != PAD)[:, None, "
        "None, :], or key_padding_mask=(ids == PAD) in torch's layers. Leave padding out of any "
        "mean as well.",
    ),
    "batch-leak": Message(
        "fix-batch-leak",
        "Give torch's layers batch_first=True, use LayerNorm in place of BatchNorm, give masks "
        "the shape (batch, 1, queries, keys), and index positions by x.size(1).",
    ),
    "no-position": Message(
        "fix-no-position",
        "Add positions to the embeddings: x = x + table[: x.size(1)].",
    ),
    "input-ignored": Message(
        "fix-input-ignored",
        "Pass the input on. In cross-attention, keys and values come from the encoder: "
        "attention(x, memory, memory). Check that its mask does not hide everything.",
    ),
    "dead-parameters": Message(
        "fix-dead-parameters",
        "Use each in forward() or delete it, and remove any .detach() or no_grad on its way to "
        "the logits. Keep layers in an nn.ModuleList, made in __init__.",
    ),
    "non-finite": Message(
        "fix-non-finite",
        "Leave each query at least one key (mask padded keys, and never padded queries), use "
        "torch.softmax, and add 1e-5 under any root or division.",
    ),
    "shape-mismatch": Message(
        "fix-shape-mismatch",
        "Print the shapes there. Batch and length vary from call to call, and source and target "
        "differ in length. Masks must broadcast to (batch, heads, queries, keys).",
    ),
    "bad-initialisation": Message(
        "fix-bad-initialisation",
        "Start small: nn.init.xavier_uniform_ for matrices, and a deviation of d_model ** -0.5 "
        "for tied embeddings. Put a LayerNorm in each layer and before the output.",
    ),
    "attention-scale": Message(
        "fix-attention-scale",
        "Divide by the root of one head's width: math.sqrt(d_model // n_heads).",
    ),
    "no-scaling": Message(
        "fix-no-scaling",
        "Divide the scores before the softmax: q @ k.transpose(-2, -1) / math.sqrt(q.size(-1)).",
    ),
    "softmax-axis": Message(
        "fix-softmax-axis",
        "Take the softmax over the keys. For scores of shape (batch, heads, queries, keys), that "
        "is scores.softmax(dim=-1).",
    ),
    "head-split": Message(
        "fix-head-split",
        "Split with x.view(batch, length, heads, -1).transpose(1, 2), and join with "
        "x.transpose(1, 2).reshape(batch, length, -1). A view alone moves no numbers.",
    ),
    "backward-fails": Message(
        "fix-backward-fails",
        "Write x = x + y for x += y, and leave out inplace=True. To find the line, train one step "
        "under torch.autograd.detect_anomaly().",
    ),
    "cannot-overfit": Message(
        "fix-cannot-overfit",
        "Return logits, with no softmax, sigmoid or tanh. Keep residual connections, a dropout "
        "under 0.5, and requires_grad on.",
    ),
}
WIDE_MASK_FIX = Message(
    "fix-wide-mask",
    "Remove one unsqueeze from the mask. Often both the function that makes it and the attention "
    "add the heads' dimension. Broadcasting then pairs each row's scores with every row's mask.",
)
