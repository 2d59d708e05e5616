"""Short experiments that show why each part of the Transformer is there."""
