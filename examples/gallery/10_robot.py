"""
A robot on rocky ground
=======================

A robot has a map of rocky and plain cells, but does not know where it is. Its moves succeed nine times in
ten, and its sensor reads the ground correctly eight times in ten.
"""

import matplotlib.pyplot as plt

import hmmc
from hmmc.grid import rocky_world

robot = rocky_world(random_state=0)
actions = ("R" * 10 + "D" * 10 + "L" * 10 + "U" * 10) * 2
path, readings = robot.simulate(actions, start=(2, 2), random_state=1)

for action, reading in zip(actions, readings, strict=True):
    robot.step(action, reading)
print(f"It is at {tuple(path[-1].tolist())}, and its best guess is {robot.most_probable_cell}.")

# %%
# At each step the move shifts and blurs the belief, and the reading's likelihood multiplies it. The ring is
# the true position.

hmmc.plot.grid(robot, path[-1])

# %%
# Over the first steps, the belief gathers from the whole map into a few cells.

animation = hmmc.plot.animate_grid(robot, actions[:12], readings[:12], path[:12], interval=600)
plt.show()
