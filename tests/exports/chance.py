"""A seeded source of choices."""

import random


class Chance(random.Random):
    def odds(self, share):
        return self.random() < share

    def pick(self, *choices):
        return self.choice(choices)

    def some(self, choices, most):
        return self.sample(list(choices), self.randint(0, most))

    def holes(self, values, share, blank=None):
        return [blank if self.odds(share) else value for value in values]
