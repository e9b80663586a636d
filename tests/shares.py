"""Property tests that fail when the product gives up too often, and not only when it is wrong."""

from hypothesis import given, settings
from hypothesis import strategies as st


def deciding(share, *strategies, examples=None):
    """Like `given`, for a check that yields whether each question with an answer was decided."""

    def decorate(check):
        def test():
            decided = []

            @settings(max_examples=examples or settings().max_examples)
            @given(st.tuples(*strategies))
            def run(arguments):
                decided.extend(map(bool, check(*arguments)))

            run()
            print(f"{check.__name__} decided {sum(decided)} of {len(decided)}")
            assert decided and sum(decided) >= share * len(decided)

        test.__doc__ = check.__doc__
        return test

    return decorate
