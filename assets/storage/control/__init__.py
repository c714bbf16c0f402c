"""What an operator decides: phases and their gate, conflicts, and taking a run back."""
