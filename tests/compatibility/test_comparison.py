"""A rule that is too lenient would let every replay pass."""

import unittest

from comparison import differences, digest, masked

THEN = {"perfconfigs": ["a", "b"], "stale": False, "device": {"cus": 1}, "time": 2.5, "text": "x\ny\n"}


class Comparison(unittest.TestCase):
    def test_an_object_may_gain_keys(self) -> None:
        self.assertEqual(list(differences(THEN, {**THEN, "new": 1, "device": {"cus": 1, "new": 2}})), [])

    def test_nothing_else_may_change(self) -> None:
        changes = {
            "perfconfigs": [["b", "a"], ["a"], ["a", "b", "c"]],
            "stale": [True, 0, None],
            "device": [{}, {"cus": 2}, {"cus": True}, {"cus": "1"}],
            "time": [2.5001, None],
            "text": ["x\ny", "x\nz\n"],
        }
        for key, values in changes.items():
            for value in values:
                with self.subTest(key=key, value=value):
                    self.assertTrue(list(differences(THEN, {**THEN, key: value})))

    def test_a_masked_value_keeps_its_key_and_type(self) -> None:
        then = masked([{"detail": "old words"}], ["detail"])
        for now, agrees in (({"detail": "new words"}, True), ({"detail": None}, False), ({}, False)):
            self.assertEqual(not list(differences(then, masked([now], ["detail"]))), agrees)

    def test_a_digest_sees_order_past_its_first_lines(self) -> None:
        self.assertNotEqual(digest(list("abcde")), digest(list("abced")))
