"""The rules of a mission. Pure: state, event and time in; state and effects out."""
