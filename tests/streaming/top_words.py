"""The two commonest words: two steps, with a combiner, a counter and sorted values."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class TopWords(MRJob):
    SORT_VALUES = True

    def steps(self):
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.rank),
            MRStep(reducer=self.pick),
        ]

    def split(self, _, line):
        if line == "poison":
            raise ValueError(line)
        self.increment_counter("app", "lines")
        for word in line.split():
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def rank(self, word, counts):
        yield "top", (9999 - sum(counts), word)

    def pick(self, key, ranked):
        yield key, [word for _, word in ranked][:2]


if __name__ == "__main__":
    TopWords.run()
