"""The values of a compartment map."""

from enum import IntEnum

MAP_FACTOR = 4  # One pixel of a compartment map, in working pixels.


class Compartment(IntEnum):
    GLASS = 0
    PARENCHYMA = 1
    AIRWAY = 2
    VESSEL = 3
    OTHER = 4
    CONSOLIDATION = 5
    IGNORE = 6

    @property
    def region_name(self) -> str:
        return self.name.capitalize()


# What a network tells apart. Consolidation is parenchyma to it.
LEARNED = tuple(Compartment)[:5]
ALVEOLAR = Compartment.PARENCHYMA, Compartment.CONSOLIDATION
STRUCTURES = Compartment.AIRWAY, Compartment.VESSEL, Compartment.OTHER
FROM_REGION = {compartment.region_name: compartment for compartment in Compartment} | dict.fromkeys(
    ("Fibrosis", "Lesion", "Necrosis", "Debris"), Compartment.CONSOLIDATION
)
