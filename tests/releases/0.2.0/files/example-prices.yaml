# The figures are only an example.
currency: EUR
per_month:
  port.1000BASE-LX: 220
  port.10GBASE-LR: 1350
  port.100GBASE-LR4: 13500
  capacity.500M: 110
  capacity.1G: 180
  capacity.10G: 1400
per_hour:
  connection.private: 0.05
  connection.public: 0.10
once:
  port.10GBASE-LR: 500
  port.100GBASE-LR4: 1500
per_gib:
  egress.private: 0.02
  egress.public: 0.04
points_of_presence:
  fra-1:
    per_month:
      port.10GBASE-LR: 1500
service_levels:
  DEVICE:
    target: 99.9
    credits:
      - percent: 10
      - below: 99
        percent: 25
  SITE:
    target: 99.99
    credits:
      - percent: 10
      - below: 99
        percent: 50
