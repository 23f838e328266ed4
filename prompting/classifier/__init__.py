"""Stage 3, inference: the trained model as plain data, applied with numpy alone.

Each field of a stored dataclass declares its key in the model file as a pydantic alias. Rename a
field freely, but never an alias.
"""
