# Two farms in the Orvane valley

Highfold and Reedwater are neighbouring farms in the Orvane valley. Both grow pears, and both sell
them through the same cooperative. They have little else in common.

## Highfold

Highfold lies on a steep, stony slope. Its trees are watered by drip lines from a rain tank. The
farm picks its pears by hand, because no machine can climb the terraces. Its harvest is about 40
tonnes a year.

Highfold seldom suffers from frost. Cold air is heavy and slides down the slope at night, so the
blossom stays above it.

The owners keep geese under the trees. The birds eat fallen fruit before moth larvae can leave it.
As a result the farm has not sprayed for moths in a decade.

## Reedwater

Reedwater lies on flat clay beside the river. Its trees are watered by flooding the rows from a
canal. The farm picks its pears with a shaking machine. Its harvest is about 210 tonnes a year.

Reedwater lost its whole crop in 2016. A late frost settled on the valley floor while the trees were
in flower. The owners have since put up wind fans, which pull warmer air down to the blossom.

Machine picking bruises the fruit. Most Reedwater pears are therefore pressed for juice.

## The dry summer

In 2021 the canal ran dry for six weeks. The drought caused root damage. Root damage led to early
leaf fall. Early leaf fall caused small fruit. Highfold came through unharmed because its rain tank
had filled over the winter.

## The cooperative

The cooperative pays 90 cents a kilo for table pears. For juice pears it pays 25 cents a kilo.

Pears are picked while they are still hard, since a pear left on the tree rots from the core. They
are then chilled for a month. The cold starts the ripening, which finishes in a warm room.

The cooperative gave up wooden crates in 2019. The wood had been carrying mould from one season to
the next. Steel bins took their place.

Members vote by head and not by tonnage. The founders chose this rule so that large farms could not
outvote small ones.
