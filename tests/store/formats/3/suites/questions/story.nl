Marta keeps the north light. The ferry leaves at seven.
