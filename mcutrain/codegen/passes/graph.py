"""What a pass takes and gives."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mcutrain.program import rewriting
from mcutrain.program.graph import in_order
from mcutrain.program.operations import Value


@dataclass(frozen=True, eq=False)
class Graph:
    """One routine: its `results`, which are effects, as made from `parameter`."""

    parameter: Value
    results: tuple[Value, ...]
    origins: Mapping[Value, Value] = field(default_factory=dict)
    """The value of the model's own program that each value equals, where there is one."""

    @cached_property
    def steps(self) -> tuple[Value, ...]:
        """All values but the parameter, sources first."""
        return in_order(self.results, self.parameter)

    @cached_property
    def users(self) -> Mapping[Value, list[Value]]:
        """The steps that read each value. One that reads it twice is there twice."""
        users = defaultdict(list)
        for step in self.steps:
            for source in step.sources:
                users[source].append(step)
        return users

    def rewritten(self, rule: rewriting.Rule) -> "Graph":
        """The graph after `rule` has seen each step."""
        given = {self.parameter: self.parameter}
        return self.mapped(rewriting.rewrite_values(self.results, rule, given))

    def rebuilt(self, build: rewriting.Builder) -> "Graph":
        """The graph after `build` has made each step anew."""
        given = {self.parameter: self.parameter}
        return self.mapped(rewriting.rebuild(self.results, build, given))

    def mapped(self, new: Mapping[Value, Value]) -> "Graph":
        """The graph in which `new` gives what stands for each value."""
        origins: dict[Value, Value] = {}
        for old, value in new.items():
            if old in self.origins:
                origins.setdefault(value, self.origins[old])
        return Graph(self.parameter, tuple(new[result] for result in self.results), origins)


Pass = Callable[[Graph], Graph]
"""Gives a graph with the same effects for every value of the parameter within its bounds."""
