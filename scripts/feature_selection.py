"""A new problem: choose the columns on which a scikit-learn model does best."""

from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB

from evoframe import Block, Genome, Goal, Progress, evolve, load_dataset, operators
from evoframe.problems import Problem
from evoframe.testing import check_problem


class FeatureSelection(Problem):
    """One bit for each column. The objectives are cross-validated error and columns used."""

    goal = Goal((-1, -1), names=("error", "columns"))
    vectorized = False  # one individual at a time, so evolve(..., n_jobs=-1) can share them out

    def __init__(self, X, y, model):
        self.X, self.y, self.model = X, y, model
        self.genome = Genome(Block("used", X.shape[1], 0, 1, integer=True))

    def evaluate(self, genes):
        if not genes.any():
            return 1.0, 0
        scores = cross_val_score(self.model, self.X[:, genes == 1], self.y, cv=3)
        return 1 - scores.mean(), genes.sum()

    def decode(self, individual):
        return individual.used == 1

    def parts(self):
        return {"mate": operators.uniform_crossover, "mutate": operators.bit_flip}


table, y = load_dataset("wine")
X_train, X_test, y_train, y_test = train_test_split(
    table.to_numpy(), y.to_numpy(), stratify=y, random_state=0
)
problem = FeatureSelection(X_train, y_train, GaussianNB())
check_problem(problem)

toolbox = problem.toolbox(strategy="nsga2")
result = evolve(toolbox, population_size=16, generations=8, seed=0, callbacks=[Progress()])

print("Error in the search, error on held-out rows, and the columns:")
for individual in result.front:
    if (used := problem.decode(individual)).any():
        model = GaussianNB().fit(X_train[:, used], y_train)
        held_out = 1 - model.score(X_test[:, used], y_test)
        print(
            f"{individual.fitness.values[0]:.3f}  {held_out:.3f}  {', '.join(table.columns[used])}"
        )
