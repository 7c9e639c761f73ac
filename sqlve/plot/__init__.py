"""Pictures of networks, cluster trees and plans. They need the extra `plot`."""

from sqlve.plot.bars import plot_impact, plot_information
from sqlve.plot.canvas import Picture
from sqlve.plot.pictures import plot_network, plot_plan, plot_tree

__all__ = ["Picture", "plot_impact", "plot_information", "plot_network", "plot_plan", "plot_tree"]
