"""A scorer whose next token depends only on the last one."""


class Bigrams:
    def __init__(self, logits):
        self.table = logits.log_softmax(-1)

    def advance(self, tokens):
        return self.table[tokens[:, -1]]

    def select(self, rows, inputs):
        pass
