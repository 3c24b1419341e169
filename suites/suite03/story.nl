# Halcyon Deep

Halcyon Deep is a research station on the floor of the Sorrel Trench. The station is directed by
Noor Castellan. Supplies arrive each month aboard the Pangolin.

# Systems

Gardener uses Brinewell. Brinewell depends on Ember. Ember depends on the Kettle Vent. Brinewell
provides fresh water.

Lookout uses Chorus. Chorus provides sonar maps. Chorus is part of the Outer Ring. Lookout is
relevant for docking.

Archivist uses Slate. Slate provides cold storage. Archivist does not use Chorus.

Bellows is a compressor. Bellows supports the Dive Lock. The Dive Lock is part of the Inner Ring.

# Known faults

Silt causes filter clogging. Filter clogging causes low pressure. Low pressure triggers a shutdown.

Barnacle growth causes false echoes. False echoes lead to aborted approaches.

# Noor Castellan

Noor Castellan is a geologist who was born in Port Amaranth. She studied under Ilya Brandt. Her
dog stays ashore with her sister.

# Ilya Brandt

Ilya Brandt was a chemist at the Verrin Institute. He invented a glass that bends under pressure.
He died in 2031.

# Pangolin

The Pangolin is a cargo submarine built by Tarn Works. It carries six tonnes. Its pilot is Osei
Marlowe.

# Firefly

The Firefly is a survey submarine built by Quill Marine. It carries two people. Its pilot is Runa
Teague.

# Tarn Works

Tarn Works is a shipyard in Eastmere. It was founded in 1996 by two welders.

# Quill Marine

Quill Marine is a shipyard in Dunlow. It was founded in 2011 by a retired diver.

# Osei Marlowe

Osei Marlowe is a former tug captain from Calder Bay. He plays the cello.

# Runa Teague

Runa Teague is a former mountain guide from Highmoor. She plays the accordion.

# Port Amaranth

Port Amaranth is a town on the river Ouzel. It is known for its rope factory.

# Verrin Institute

The Verrin Institute is a private college in Lindqvist. It admits eighty students a year.
