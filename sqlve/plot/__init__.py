"""Pictures of networks, cluster trees and plans. They need the extra `plot`."""

from sqlve.plot.canvas import Picture
from sqlve.plot.pictures import plot_network, plot_plan, plot_tree

__all__ = ["Picture", "plot_network", "plot_plan", "plot_tree"]
