"""Caffe files with generated weights, written byte by byte so that they share nothing with the reader."""

import numpy as np

CONVOLUTIONS = {  # Outputs, inputs per group, kernel, stride, padding, groups.
    "conv1": (96, 3, 11, 4, 0, 1),
    "conv2": (256, 48, 5, 1, 2, 2),
    "conv3": (384, 256, 3, 1, 1, 1),
    "conv4": (384, 192, 3, 1, 1, 2),
    "conv5": (256, 192, 3, 1, 1, 2),
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array, form="layer"):
    data = field(8 if array.dtype == np.float64 else 5, array.tobytes())
    if form == "layer":
        return data + field(7, field(1, b"".join(map(varint, array.shape))))
    padded = (1,) * (4 - array.ndim) + array.shape
    return b"".join(field(number, side) for number, side in enumerate(padded, 1)) + data


def caffemodel(layers, form="layer"):
    """`form` is `layer`, the older `layers`, or the `oldest`, which nests each layer in another."""
    outer, name_field, blob_field = {"layer": (100, 1, 7), "layers": (2, 4, 6), "oldest": (2, 1, 50)}[form]
    parts = [field(1, b"CaffeNet")]
    for name, arrays in layers.items():
        layer = field(name_field, name.encode()) + b"".join(field(blob_field, blob(array, form)) for array in arrays)
        parts.append(field(outer, field(1, layer) if form == "oldest" else layer))
    return b"".join(parts)


def caffenet_layers(classes, width=4096):
    """Early activations are in the hundreds, as the real network's are, so that the form of LRN matters."""
    shapes = {name: (out, inputs, side, side) for name, (out, inputs, side, *_) in CONVOLUTIONS.items()}
    shapes |= {"fc6": (width, 9216), "fc7": (width, width), "fc8-t": (classes, width)}
    random = np.random.default_rng(0)
    return {
        name: [
            random.standard_normal(shape, np.float32) * np.float32(gain * (2 / np.prod(shape[1:])) ** 0.5),
            random.standard_normal(shape[0], np.float32) * np.float32(0.1),
        ]
        for (name, shape), gain in zip(shapes.items(), (2, 1, 0.3, 0.3, 0.5, 0.5, 1, 1), strict=True)
    }


def prototxt(layers, form="layer"):
    """The released test.prototxt's network, for another reader."""
    steps = []
    for name, (out, _, side, stride, pad, groups) in CONVOLUTIONS.items():
        options = f"num_output: {out} kernel_size: {side} stride: {stride} pad: {pad} group: {groups}"
        steps += [(name, "Convolution", f"convolution_param {{ {options} }}"), (f"relu{name[-1]}", "ReLU", "")]
        if name[-1] in "125":
            steps.append((f"pool{name[-1]}", "Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }"))
        if name[-1] in "12":
            steps.append((f"norm{name[-1]}", "LRN", "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }"))
    for name in ("fc6", "fc7", "fc8-t"):
        steps.append((name, "InnerProduct", f"inner_product_param {{ num_output: {len(layers[name][1])} }}"))
        steps.append(("prob", "Softmax", "") if name == "fc8-t" else (f"relu{name[-1]}", "ReLU", ""))
    lines, bottom = ['input: "data" input_dim: 1 input_dim: 3 input_dim: 227 input_dim: 227'], "data"
    for name, kind, options in steps:
        kind = f'"{kind}"' if form == "layer" else kind.replace("rP", "r_P").upper()
        lines.append(f'{form} {{ name: "{name}" type: {kind} bottom: "{bottom}" top: "{name}" {options} }}')
        bottom = name
    return "\n".join(lines).encode()
