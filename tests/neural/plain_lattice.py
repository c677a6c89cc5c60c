"""The Lattice-LSTM's equations for one sentence, a character and a word at a time."""

import torch


def plain_lattice(lattice, x, words):
    """`x` is [characters, width]. `words` maps the positions of a word's first and last to its vector."""
    end = len(x) - 1
    states = [one_direction(lattice, 0, x, words)]
    if lattice.directions == 2:
        mirrored = {(end - last, end - first): vector for (first, last), vector in words.items()}
        states.append(one_direction(lattice, 1, x.flip(0), mirrored).flip(0))
    return torch.cat(states, dim=1)


def one_direction(lattice, side, x, words):
    size = lattice.hidden_size
    gates, links = (x @ lattice.from_input[side] + lattice.input_bias[side]).split(3 * size, dim=1)
    u, u_word = lattice.from_state[side].chunk(2, dim=1)
    w_word, b_word, u_link = lattice.from_word[side], lattice.word_bias[side][0], lattice.from_cell[side]
    h, c = {-1: torch.zeros(size)}, {-1: torch.zeros(size)}
    for j, (gate, link) in enumerate(zip(gates, links, strict=True)):
        i, o, g = (gate + h[j - 1] @ u).chunk(3)
        i, o, g = i.sigmoid(), o.sigmoid(), g.tanh()
        ending = []
        for b in range(j):
            if (b, j) in words:
                f_w, i_w, g_w = (words[b, j] @ w_word + h[b] @ u_word + b_word).chunk(3)
                c_w = f_w.sigmoid() * c[b] + i_w.sigmoid() * g_w.tanh()
                ending.append(((link + c_w @ u_link).sigmoid().exp(), c_w))
        if ending:
            c[j] = (i.exp() * g + sum(p * c_w for p, c_w in ending)) / (i.exp() + sum(p for p, _ in ending))
        else:
            c[j] = (1 - i) * c[j - 1] + i * g
        h[j] = o * c[j].tanh()
    return torch.stack([h[j] for j in range(len(x))])
