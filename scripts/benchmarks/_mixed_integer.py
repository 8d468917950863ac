"""Small design problems with whole numbers and reals.

Each function returns its cost, what must be at most 0, and what must be 0. The optima come from
solving for the reals, by SLSQP from several starts, beside every value of the whole numbers.
"""

import numpy as np

PROBLEMS = {}


def problem(optimum, whole, real):
    def add(function):
        PROBLEMS[function.__name__] = function, whole, real, optimum
        return function

    return add


@problem(7.66718, [(0, 1)] * 3, [(0, 3)] * 2)
def process_choice(y, x):
    cost = 2 * x[0] + 3 * x[1] + y @ [1.5, 2, -0.5]
    limits = x[0] + y[0] - 1.6, 1.333 * x[1] + y[1] - 3, y[2] - y[0] - y[1]
    return cost, limits, (x[0] ** 2 + y[0] - 1.25, x[1] ** 1.5 + 1.5 * y[1] - 3)


@problem(7465.51, [(0, 1)] * 6, [(0, 400)] * 6)
def generators(on, power):
    cost = on @ [500, 300, 100, 420, 60, 250] + power @ [10, 8, 14, 7.5, 18, 9]
    cost += power**2 @ [0.002, 0.0025, 0.005, 0.004, 0.01, 0.006]
    most, least = np.array([[400, 300, 150, 350, 80, 200], [100, 80, 20, 90, 10, 50]])
    return cost, [*(power - most * on), *(least * on - power)], [power.sum() - 730]


@problem(5850.383, [(1, 20)] * 2, [(10, 100), (10, 240)])
def pressure_vessel(plates, x):
    (shell, head), (r, length) = plates / 16, x
    cost = shell * (0.6224 * r * length + 3.1661 * shell * length + 19.84 * shell * r)
    volume = np.pi * r**2 * (length + 4 / 3 * r)
    limits = 0.0193 * r - shell, 0.00954 * r - head
    return cost + 1.7781 * head * r**2, limits, [volume - 1_296_000]


@problem(1556.48, [(1, 30)], [(0.2, 5), (0.2, 10)])
def tanks(n, x):
    (count,), (r, h) = n, x
    cost = count * (40 + 2 * np.pi * r * (r + h) * (1 + r**2 * h / 8))
    return cost, [h - 3 * r], [count * np.pi * r**2 * h - 300]


@problem(186.1944, [(0, 8)] * 3, [(0, 200)] * 3)
def blend(bags, bulk):
    mass = np.append(25 * bags, bulk)
    protein, fat = np.array([[45, 30, 9, 12, 20, 0], [2, 9, 4, 3, 12, 0]]) @ mass
    cost = mass @ [0.9, 0.62, 0.21, 0.35, 0.7, 0.05] + 0.002 * bulk @ bulk
    return cost, [fat - 6 * 400], (mass.sum() - 400, protein - 22 * 400)


@problem(83.28482, [(0, 4)] * 3, [(0, 1)] * 3)
def pumps(n, speed):
    flow = n * speed @ [60, 100, 170]
    return n @ [3, 4, 9] + n * speed**3 @ [14, 30, 44], (), [flow - 520]


@problem(82.17143, [(2, 40)] * 2, [(1, 6), (10, 80)])
def gears(teeth, x):
    (small, large), (module, face) = teeth + np.array([10, 40]), x
    cost = face * module**2 * (small**2 + large**2) * (1 + 30 * (large / small - 3.14) ** 2) / 1e4
    limits = 9e4 / (face * module**2 * small) - 25, face - 16 * module
    return cost, limits, [module * (small + large) / 2 - 180]


@problem(2.613977, [(3, 30)], [(0.05, 2), (0.25, 3)])
def spring(n, x):
    (coils,), (wire, coil) = n, x
    index = max(coil / wire, 1.1)
    stress = ((4 * index - 1) / (4 * index - 4) + 0.615 / index) * 8000 * coil / np.pi / wire**3
    rate = 11.5e6 * wire**4 / (8 * coils * coil**3)
    limits = stress / 189_000 - 1, 3 - coil / wire
    return np.pi**2 / 4 * (coils + 2) * coil * wire**2, limits, [np.log(rate / 560)]


@problem(10.75456, [(0, 10)] * 4, [(0, 1)] * 3)
def portfolio(lots, shares):
    w = np.append(lots * [0.03, 0.05, 0.04, 0.07], shares)
    risk = w * [0.25, 0.18, 0.3, 0.12, 0.2, 0.08, 0.15]
    gain = w @ [0.11, 0.08, 0.13, 0.055, 0.08, 0.025, 0.06]
    return 100 * np.sqrt(0.8 * risk @ risk + 0.2 * risk.sum() ** 2), [0.08 - gain], [w.sum() - 1]


@problem(38499.47, [(1, 3)] * 3, [(250, 2500)] * 3 + [(40, 700), (40, 700), (3, 20), (3, 20)])
def batch_plant(n, x):
    volume, batch, cycle = x[:3], x[3:5], x[5:]
    room = np.array([[2, 3, 4], [4, 6, 3]]) * batch[:, None] - volume
    hours = np.array([[8, 20, 8], [16, 4, 4]]) - cycle[:, None] * n
    limits = *room.ravel(), *hours.ravel(), cycle / batch @ [40_000, 20_000] - 6000
    return 250 * n @ volume**0.6, limits, ()


@problem(52.96319, [(1, 12)] * 2, [(0.1, 20)] * 2 + [(0, 1)])
def reactors(n, x):
    volume, share = x[:2], x[2]
    flows = 10 * np.array([share, 1 - share])
    left = flows @ (flows / (flows + volume * [0.9, 0.55])) ** n
    return n @ [1.2, 0.5] + n * volume**1.2 @ [0.8, 0.5], [0.2 - share], [left / 10 - 0.05]


@problem(30.79634, [(-10, 10)] * 4, [(-10, 10)] * 4)
def balances(n, x):
    v = np.append(n, x)
    cost = np.square(v - [3.3, -6.6, 7.4, 0.5, 1, -2, 4, 0]) @ [1, 2, 1, 3, 2, 1, 4, 1]
    rows = [[1, 1, 0, 2, 1, 0, -1, 1], [0, 2, -1, 1, 0, 3, 1, -1]]
    return cost, [x @ x - 30], rows @ v - [4, -9]
