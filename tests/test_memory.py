import weakref

from dq_location.memory import collecting_after, rare_collections


class Node:
    def __init__(self, size):
        self.children = [[self] for _ in range(size)]


def test_a_tree_that_outlives_a_collection_is_still_freed_with_its_work():
    with rare_collections():
        tree = collecting_after(lambda size: weakref.ref(Node(size)))(300_000)
        assert tree() is None
