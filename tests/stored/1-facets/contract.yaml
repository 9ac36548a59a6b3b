# Reads each kind of facet that a count file can hold. The price has enough values to need a grid.
groups: [g]
stages:
  - {name: a, reason: why, rank: place}
  - {name: b, score: score, recommendation: advice, referral: why}
measures:
  - {name: price, after: a}
  - {name: wait, from: day, to: done}
appeals: {filed: filed, overturned: won}
explore: [why]
period: {column: day, every: quarter}
versions: [model]
