resources: [kiosk.yaml]
