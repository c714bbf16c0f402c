"""The built-in catalogue: the VoiceDrop app. Its mappings follow the app's own JavaScript, quirks included."""
