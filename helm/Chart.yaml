apiVersion: v2
name: menshen
description: A gateway that lets an allowlisted team ask about its code from Feishu and Slack
type: application
version: 0.1.0
appVersion: 0.1.0
