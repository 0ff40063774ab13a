import numpy as np

from mfsgd.paper import published


def test_figure1_holds_ordered_boxes_at_the_papers_batch_sizes():
    panels = published.figure1()
    assert list(panels["regression"].batch_size) == [1, 2, 3, 4, 5, 8, 10, 15, 20]
    assert list(panels["mnist"].batch_size) == [1, 2, 3, 4, 5, 10, 15, 20]
    for boxes in panels.values():
        assert (np.diff(boxes.to_dataarray().values, axis=0) >= 0).all()


def test_the_inset_of_figure2_is_the_difference_of_two_of_its_curves():
    figure = published.figure2()
    np.testing.assert_allclose(figure.t, 0.4 * np.arange(21))
    difference = figure["mean"].sel(beta=0.75) - figure["mean"].sel(beta=1)
    np.testing.assert_allclose(figure["inset"], difference, atol=2e-4)
