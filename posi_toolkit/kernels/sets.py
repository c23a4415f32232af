"""Losses that compare rows within sets: Cox's risk sets and matched sets, behind one set of names."""

from . import cox, matched
from .compile import by_record
from .state import MatchedSets, RiskSets

weigh_sets = by_record({RiskSets: cox.weigh_events, MatchedSets: matched.needs_no_weighing})
sets_value = by_record({RiskSets: cox.cox_value, MatchedSets: matched.matched_value})
sets_derivatives = by_record({RiskSets: cox.cox_derivatives, MatchedSets: matched.matched_derivatives})
sets_hessian = by_record({RiskSets: cox.centre_hessian, MatchedSets: matched.matched_hessian})
sets_scores = by_record({RiskSets: cox.cox_scores, MatchedSets: matched.matched_scores})
keep_start = by_record({RiskSets: cox.keep_risks, MatchedSets: matched.keep_chances})
