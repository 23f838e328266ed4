# This makes the repository one that Home Assistant's app store can add. The app is config.yaml.
name: Prompting
