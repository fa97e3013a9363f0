"""Builds a search tree of pointers on the host, in shared virtual memory, and searches it in a kernel."""

import sys

import numpy as np

import clbind as cl

SOURCE = """
typedef struct node { global const struct node *left, *right; int key, value; } node;

kernel void look_up(global const node *root, global const int *keys, global int *values) {
    int key = keys[get_global_id(0)];
    global const node *at = root;
    while (at && at->key != key)
        at = key < at->key ? at->left : at->right;
    values[get_global_id(0)] = at ? at->value : -1;
}
"""
NODE = cl.struct_dtype(left="ulong", right="ulong", key="int", value="int")

queue = cl.default_queue()
if "svm" not in queue.device.optional_features:
    print(f"{queue.device.name} has no shared virtual memory")
    sys.exit()

tree = queue.context.svm(1000, NODE)


def plant(nodes, low, high):
    """Fill and link the nodes from `low` up to `high`, and return the address of their top."""
    if low == high:
        return 0
    middle = (low + high) // 2
    nodes[middle] = plant(nodes, low, middle), plant(nodes, middle + 1, high), middle**2, middle
    return tree[middle:].address


with queue.map_svm(tree) as mapped:
    plant(mapped.array(), 0, len(tree))

keys = np.array([0, 49, 50, 998_001], "int32")
values = cl.zeros(queue, len(keys), "int32")
look_up = queue.context.build_program(SOURCE).kernel("look_up")
look_up(queue, len(keys), None, tree[len(tree) // 2 :], cl.to_device(queue, keys), values)
print("square roots:", *values.get())
