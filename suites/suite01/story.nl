# The island

Skarrow is a small island nine miles off the mainland. It has 412 inhabitants, two lighthouses and
one road. The only village is Netherquay, which lies on the sheltered eastern shore. Cars are not
allowed on the island. Most people get about by bicycle.

The island was first settled in 1742 by herring fishers. Today it earns most of its money from
seaweed, which is dried in long sheds behind the harbour and sold to a soap works.

# The lights

Marta Holm keeps the north light. She took the post in 2009, when her father retired. Her tower is
painted red and has 143 steps. Its lamp flashes once every ten seconds.

The south light is automatic and has no keeper. It runs on batteries that are charged by a wind
turbine. An engineer named Tobias Wren visits it each April to clean the lens.

# The ferry

The ferry Kittiwake sails to the mainland on Mondays and Fridays. The crossing takes 55 minutes in
calm weather. Ines Okafor is the captain of the Kittiwake. The ferry does not carry livestock. Sheep
travel on a flat barge, which is towed across twice a year.

A return ticket costs 14 crowns. Children under twelve travel free.

# The village

Dr. Anselm Pike runs the clinic beside the chapel. He came to Skarrow for one summer and has stayed
for thirty years. In his spare time he breeds racing pigeons.

The bakery belongs to Petra Lind. It opens at 6:30 and is known for a dark loaf made with dulse.
Her brother Jonas teaches the nineteen pupils of the school. The school has a telescope, which was a
gift from a shipwrecked astronomer.

The village draws its drinking water from Mirror Tarn. The well in the square has been sealed since
the sea got into it.

# The great storm

The great storm struck in November 1987. Waves broke through the harbour wall and sank eleven boats.
Nobody died in the storm, because the chapel bell had called every crew home before dark. The bell
was rung by Edda Voss, who was then nine years old. She is now the harbour master.

The wall was rebuilt in granite and stands 1.5 metres higher than before. The work lasted three years.

# Customs

The Lantern Walk takes place on the longest night of the year. Everyone carries a paper lantern from
the chapel to the north light. The oldest islander leads the way, and the walk ends with a supper of
smoked eel.

Puffins nest on the western cliffs from May to August. The cliff path is closed during those months.
